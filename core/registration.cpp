#include <reel/core/internal/access.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/view.h>

namespace reel::detail {

void StorageRef::note_replacement(const StorageRef& replacement) const noexcept {
  if (!storage_ || !replacement.storage_ || replacement.storage_ == storage_) return;
  Registration* const incoming = replacement.storage_->registration;
  if (holder_ == Holder::other) {  // a layer that had other weights for a while may be getting its own back
    incoming->replaced = Replaced::no;
    return;
  }
  Registration& own = *storage_->registration;
  if (holder_ != Holder::model || own.model_handles > 1) return;
  // A whole layer may give way to a new one, or to another of the same store. That is saved and trained in its place.
  const bool is_new_layer = replacement.holder_ == Holder::model && incoming->model_handles == 1;
  if (is_new_layer || (incoming && incoming->store == own.store)) return;
  own.replaced = replacement.storage_->was_recorded ? Replaced::by_result : Replaced::yes;
}

std::byte* Storage::refuse_encoded() const {
  throw Error(
      "'{}' is held encoded, which only products and embedding read; for any other op, take decoded(weight), or load "
      "the model without an encoding",
      registration->name);
}

std::optional<WeightBlock> WeightBlock::of(const Tensor& view) {
  const Registration& registration = *Access::storage(view).registration;
  if (view.dim() != 2 || registration.shape.size() != 2 || view.numel() == 0) return std::nullopt;
  const int64_t stored_columns = registration.shape[1];
  const bool is_turned = view.strides() != Shape{stored_columns, 1};
  if (is_turned && view.strides() != Shape{1, stored_columns}) return std::nullopt;
  const int64_t top = Access::offset(view) / stored_columns;
  const int64_t left = Access::offset(view) % stored_columns;
  const int64_t rows = view.size(is_turned ? 1 : 0);
  const int64_t columns = view.size(is_turned ? 0 : 1);
  if (left + columns > stored_columns) return std::nullopt;
  if (registration.is_transposed()) return WeightBlock{left, columns, top, rows, !is_turned};
  return WeightBlock{top, rows, left, columns, is_turned};
}

void refuse_adapted(const char* op, const Tensor& weight) {
  throw Error(
      "{}: '{}' has an adapter, which only linear(x, weight) applies, and this would leave out; merge it, take it off, "
      "or read decoded(weight) for the weight alone",
      op, Access::storage(weight).registration->name);
}

void check_not_replaced(const char* op, const Parameter& parameter) {
  if (Access::storage(parameter.value).registration->replaced == Replaced::no) return;
  throw Error(
      "{}: the model no longer reads '{}', since `=` pointed it at another tensor and left the old values in the "
      "store; to change the values, write x.assign(values) in place of x = values",
      op, parameter.name);
}

void prepare_write(const Tensor& view, bool overwrites_view) {
  Registration& registration = *Access::storage(view).registration;
  if (!registration.initialize) return;
  const auto initialize = std::exchange(registration.initialize, nullptr);
  if (overwrites_view && view.numel() == registration.shape.numel()) return;
  initialize(view::reshaped(Access::whole(view), registration.shape));
}

void check_is_set(const char* op, const Parameter& parameter) {
  if (!Access::storage(parameter.value).registration->initialize) return;
  throw Error("{}: '{}' has no values, since its store has .initialize = false; call load first", op, parameter.name);
}

}  // namespace reel::detail
