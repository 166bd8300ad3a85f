#include <reel/core/cpu/basic.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/widening.h>

namespace reel::detail {
namespace {

template <class T>
T* elements_of(const StorageRef& storage) {
  return reinterpret_cast<T*>(storage.get()->data());
}

}  // namespace

bool is_thread_widening() noexcept { return Widening::current != nullptr; }

Storage& widened(const Tensor& x) {
  const bool has_floats = x.defined() && is_floating(x.dtype()) && Access::storage(x).elements;
  return has_floats ? Widening::current->wide(x) : Access::storage(x);
}

Widening::Widening() : outer_(std::exchange(current, this)) { ++widenings.count; }

Widening::~Widening() {
  --widenings.count;
  current = outer_;
}

Widening::Copies& Widening::copies_of(const Tensor& x) {
  Storage& storage = Access::storage(x);
  if (const auto found = copies_.find(&storage); found != copies_.end()) return found->second;
  Copies copies{Access::whole(x)};
  if (Access::stored_dtype(x) == DType::f32) {
    const int64_t count = copies.original.numel();
    copies.wide = StorageRef(allocate(count * element_size(DType::f64)));
    kernels::convert_all(reinterpret_cast<const float*>(storage.data()), count, elements_of<double>(copies.wide));
    if (storage.is_weight) copies.wide.get()->registration = new Registration;  // for packed copies of its own
  } else {
    retain(&storage, Holder::other);
    copies.wide = StorageRef(&storage);
  }
  return copies_.emplace(&storage, std::move(copies)).first->second;
}

Storage& Widening::wide(const Tensor& x) {
  if (Access::stored_dtype(x) == DType::f64 && newer_narrow_copies_ == 0) return Access::storage(x);
  const std::lock_guard lock(mutex_);
  Copies& copies = copies_of(x);
  if (copies.is_narrow_newer) {
    copies.is_narrow_newer = false;
    kernels::convert_all(elements_of<float>(copies.narrow), copies.original.numel(), elements_of<double>(copies.wide));
    copies.wide.get()->count_write();
    copies.narrow_version = copies.wide.get()->version;
    --newer_narrow_copies_;
  }
  return *copies.wide.get();
}

float* Widening::narrow(const Tensor& x, bool is_written) {
  const std::lock_guard lock(mutex_);
  Copies& copies = copies_of(x);
  const int64_t count = copies.original.numel();
  const bool is_new = !copies.narrow.get();
  if (is_new) copies.narrow = StorageRef(allocate(count * element_size(DType::f32)));
  if (is_new || copies.narrow_version != copies.wide.get()->version) {
    kernels::convert_all(elements_of<double>(copies.wide), count, elements_of<float>(copies.narrow));
    copies.narrow_version = copies.wide.get()->version;
  }
  if (is_written && !copies.is_narrow_newer) {
    copies.is_narrow_newer = true;
    ++newer_narrow_copies_;
  }
  copies.was_written_narrow |= is_written;
  return elements_of<float>(copies.narrow) + Access::offset(x);
}

void Widening::note_narrow_read(const Tensor& x) {
  const std::lock_guard lock(mutex_);
  narrow_reads_.insert(Access::storage(x).id);
}

bool Widening::has_op_narrowed(TensorList inputs, std::span<const Tensor> outputs) {
  const std::lock_guard lock(mutex_);
  const std::unordered_set<uint64_t> reads = std::exchange(narrow_reads_, {});
  if (reads.empty()) return false;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].defined() && reads.contains(Access::storage(inputs[i]).id)) return true;
  }
  for (const Tensor& y : outputs) {  // it may have read a contiguous copy of its input
    const auto found = y.defined() ? copies_.find(&Access::storage(y)) : copies_.end();
    if (found != copies_.end() && found->second.was_written_narrow) return true;
  }
  return false;
}

bool Widening::take_narrow_reads() {
  const std::lock_guard lock(mutex_);
  return !std::exchange(narrow_reads_, {}).empty();
}

void Widening::collect() {
  const std::lock_guard lock(mutex_);
  std::erase_if(copies_, [&](const auto& entry) {
    const auto& [storage, copies] = entry;
    const int64_t own_references = copies.wide.get() == storage ? 2 : 1;
    const bool is_unused = storage->references == own_references;
    if (is_unused && copies.is_narrow_newer) --newer_narrow_copies_;
    return is_unused;
  });
}

}  // namespace reel::detail
