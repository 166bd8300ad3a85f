#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/encoded.h>
#include <reel/core/cpu/random.h>
#include <reel/core/creation.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/hash.h>
#include <reel/core/internal/names.h>
#include <reel/core/internal/precision.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/tape_state.h>
#include <reel/core/parameters.h>

#include <algorithm>
#include <atomic>
#include <map>

namespace reel {

using detail::Access;
using detail::Holder;
using detail::Origin;

struct detail::Registry {
  ParameterStoreOptions options;
  int64_t elements = 0;                                  // of the parameters
  std::vector<Parameter> parameters;                     // and buffers
  std::map<std::string, size_t, std::less<>> positions;  // by every name
  kernels::WeightArena arena;

  void claim(const std::string& name, size_t position) {
    if (!positions.emplace(name, position).second) {
      throw Error("parameter '{}' exists already; give each layer a scope of its own, or share it with tie", name);
    }
  }

  /// Takes a new tensor in, and returns the model's handle on it.
  Tensor add(const std::string& name, const Tensor& value, Origin origin) {
    claim(name, parameters.size());
    Access::storage(value).registration = new Registration{.name = name, .shape = value.shape(), .store = this};
    parameters.push_back({name, Access::alias(value, origin, Holder::store), {}});
    return Access::alias(value, origin, Holder::model);
  }
};

namespace {

/// Runs a kernel that needs a contiguous float tensor on whatever tensor an initializer is given.
template <class Kernel>
void draw_into(const Tensor& x, const Kernel& kernel) {
  if (x.is_contiguous() && is_floating(x.dtype())) return kernel(x);
  const Tensor values = empty(x.shape(), DType::f64);
  kernel(values);
  x.assign(values);
}

/// The form in which a store holds a new parameter, or null for plain elements.
std::shared_ptr<kernels::EncodedMatrix> encoded_form(detail::Registry& registry, const Shape& shape, Role role) {
  constexpr int64_t fewest_inputs = 32;  // fewer would leave most of a group empty
  if (!registry.options.encoding || role == Role::other || role == Role::positions) return nullptr;
  const bool is_turned = role == Role::transposed_linear;
  const int64_t outputs = shape[is_turned ? 1 : 0];
  const int64_t inputs = shape[is_turned ? 0 : 1];
  if (outputs < narrowest_weight || inputs < fewest_inputs) return nullptr;
  Precision precision = precision_for_weight(*registry.options.encoding, outputs, inputs);
  if (role == Role::table && precision == Precision::int4) precision = Precision::int8;
  return std::make_shared<kernels::EncodedMatrix>(precision, outputs, inputs, registry.arena);
}

void set_frozen(const char* op, const Scope& root, std::string_view prefix, bool frozen) {
  const std::vector<Parameter> parameters = (prefix.empty() ? root : root / prefix).parameters();
  if (parameters.empty()) throw Error("{}: no parameter has the prefix '{}'", op, prefix);
  for (const Parameter& parameter : parameters) {
    if (frozen || !encoding_of(parameter.value)) continue;
    throw Error("{}: '{}' is held encoded, and cannot learn; give it an adapter, or load the model without an encoding",
                op, parameter.name);
  }
  for (const Parameter& parameter : parameters) {
    const bool was_frozen = std::exchange(Access::storage(parameter.value).frozen, frozen);
    detail::TapeState* tape = detail::TapeState::innermost;
    if (tape && was_frozen != frozen) tape->freezings.push_back({detach(parameter.value), was_frozen});
  }
}

}  // namespace

Initializer init::constant(double value) {
  return [=](const Tensor& x, Generator&) { kernels::fill(x, value); };
}

Initializer init::uniform(double low, double high) {
  if (!(low <= high)) throw Error("init::uniform: [{}, {}) is no range", low, high);
  return [=](const Tensor& x, Generator& generator) {
    draw_into(x, [&](const Tensor& out) { kernels::fill_uniform(out, generator(), low, high); });
  };
}

Initializer init::normal(double mean, double std) {
  return [=](const Tensor& x, Generator& generator) {
    draw_into(x, [&](const Tensor& out) { kernels::fill_normal(out, generator(), mean, std); });
  };
}

std::optional<Precision> encoding_of(const Tensor& weight) {
  const kernels::EncodedMatrix* matrix = kernels::EncodedMatrix::of(weight);
  return matrix ? std::optional(matrix->precision()) : std::nullopt;
}

Tensor decoded(const Tensor& weight) {
  return encoding_of(weight) ? kernels::dense(kernels::decoded_view(weight)) : kernels::clone(weight);
}

Scope::Scope(std::shared_ptr<detail::Registry> registry, std::string path)
    : registry_(std::move(registry)), path_(std::move(path)) {}

Scope Scope::operator/(std::string_view name) const {
  if (name.empty()) throw Error("scope '{}': a name cannot be empty", path_);
  return {registry_, path_.empty() ? std::string(name) : fmt::format("{}.{}", path_, name)};
}

Tensor Scope::parameter(std::string_view name, const Shape& shape, const Initializer& initializer, Role role) const {
  static std::atomic<uint64_t> next_number = 0;
  const std::string path = (*this / name).path_;
  const uint64_t seed = hash_bytes(Generator(registry_->options.seed)(), path);
  const auto initialize = [initializer, seed](const Tensor& x) {
    Generator generator(seed);
    const Tensor values = encoding_of(x) ? empty(x.shape()) : x;
    initializer(values, generator);
    Access::storage(values).is_exposed = false;  // an initializer's pointer ends with it
    if (encoding_of(x)) x.assign(values);
  };
  if (role != Role::other && shape.size() != 2) {
    throw Error("parameter '{}' has a role, but shape {} is no matrix", path, shape);
  }
  double elements = 1;  // which, unlike an integer, cannot overflow
  for (int64_t size : shape) elements *= static_cast<double>(size);
  if (elements > static_cast<double>(registry_->options.max_elements - registry_->elements)) {
    throw TooManyParameters("parameter '{}' of shape {} takes its store past {} elements", path, shape,
                            registry_->options.max_elements);
  }
  const auto encoded = encoded_form(*registry_, shape, role);
  const Tensor value = encoded ? Access::elsewhere(shape, DType::f32, nullptr) : empty(shape, registry_->options.dtype);
  const bool is_set_now = registry_->options.initialize;
  if (is_set_now && !encoded) initialize(value);  // before it is registered, in case that throws
  const uint64_t number = next_number.fetch_add(1);
  Tensor handle = registry_->add(path, value, {.kind = Origin::parameter, .number = number});
  registry_->elements += value.numel();
  detail::Storage& storage = Access::storage(value);
  storage.is_weight = true;
  storage.frozen = encoded != nullptr;
  storage.registration->role = role;
  storage.registration->encoded = encoded;
  if (is_set_now && encoded) initialize(value);
  if (!is_set_now) storage.registration->initialize = initialize;
  return handle;
}

Tensor Scope::buffer(std::string_view name, const Tensor& initial) const {
  const DType dtype = is_floating(initial.dtype()) ? registry_->options.dtype : initial.dtype();
  return registry_->add((*this / name).path_, kernels::clone(initial, dtype), {});
}

Tensor Scope::tie(std::string_view name, const Tensor& parameter) const {
  const std::string path = (*this / name).path_;
  const auto& positions = registry_->positions;
  const auto found =
      Access::is_parameter(parameter) ? positions.find(Access::storage(parameter).registration->name) : positions.end();
  if (found == positions.end() || !Access::is_same_view(registry_->parameters[found->second].value, parameter)) {
    throw Error("tie: the tensor for '{}' is not a parameter of this store", path);
  }
  registry_->claim(path, found->second);
  registry_->parameters[found->second].aliases.push_back(path);
  return parameter;
}

std::vector<Parameter> Scope::parameters() const {
  std::vector<Parameter> found = state();
  std::erase_if(found, [](const Parameter& p) { return !Access::is_parameter(p.value); });
  return found;
}

std::vector<Parameter> Scope::state() const {
  const auto is_here = [&](const std::string& name) { return is_under(name, path_); };
  std::vector<Parameter> found;
  for (const Parameter& parameter : registry_->parameters) {
    if (is_here(parameter.name) || std::ranges::any_of(parameter.aliases, is_here)) found.push_back(parameter);
  }
  return found;
}

std::vector<Parameter> relative_state(const char* op, const Scope& scope) {
  std::vector<Parameter> state = scope.state();
  for (const Parameter& p : state) detail::check_not_replaced(op, p);
  std::string_view path = scope.path();
  if (path.empty()) return state;
  if (state.empty()) throw Error("{}: there is no parameter under '{}'", op, path);
  if (path.ends_with('.')) path.remove_suffix(1);
  for (Parameter& p : state) {
    std::vector<std::string> names;
    p.aliases.insert(p.aliases.begin(), p.name);
    for (const std::string& name : p.aliases) {
      if (!is_under(name, path)) continue;
      const bool is_the_scope = name.size() == path.size();  // it then keeps the last part of its name
      names.push_back(name.substr(is_the_scope ? name.rfind('.') + 1 : path.size() + 1));
    }
    p.name = names[0];
    p.aliases.assign(names.begin() + 1, names.end());
  }
  return state;
}

void Scope::blend_from(const Scope& source, double share) const {
  const char* op = share == 1 ? "copy_from" : "blend_from";
  if (!(share >= 0 && share <= 1)) throw Error("{}: the share must be from 0 to 1, not {}", op, share);
  const auto title = [](const Scope& scope, const char* otherwise) {
    return scope.path_.empty() ? std::string(otherwise) : fmt::format("'{}'", scope.path_);
  };
  const std::string ours_title = title(*this, "this store");
  const std::string source_title = title(source, "the source");
  const std::vector<Parameter> offered = relative_state(op, source);
  std::map<std::string, size_t> positions;  // by every name
  for (size_t i = 0; i < offered.size(); ++i) {
    detail::check_is_set(op, offered[i]);
    positions[offered[i].name] = i;
    for (const std::string& alias : offered[i].aliases) positions[alias] = i;
  }

  // Pair them all before changing any.
  std::vector<std::pair<Tensor, Tensor>> pairs;
  std::vector<bool> are_taken(offered.size());
  for (const Parameter& p : relative_state(op, *this)) {
    auto found = positions.find(p.name);
    for (const std::string& alias : p.aliases) found = found == positions.end() ? positions.find(alias) : found;
    if (found == positions.end()) {
      throw Error("{}: {} has a '{}', and {} has none", op, ours_title, p.name, source_title);
    }
    are_taken[found->second] = true;
    const Tensor& value = offered[found->second].value;
    if (value.shape() != p.value.shape() || is_floating(value.dtype()) != is_floating(p.value.dtype())) {
      throw Error("{}: '{}' is {} {} in {}, but {} {} in {}", op, p.name, p.value.dtype(), p.value.shape(), ours_title,
                  value.dtype(), value.shape(), source_title);
    }
    if (share < 1) detail::check_is_set(op, p);
    if (share < 1 && (encoding_of(p.value) || encoding_of(value))) throw Error("{}: '{}' is held encoded", op, p.name);
    pairs.emplace_back(p.value, value);
  }
  for (size_t i = 0; i < offered.size(); ++i) {
    if (!are_taken[i]) throw Error("{}: {} has a '{}', and {} has none", op, source_title, offered[i].name, ours_title);
  }

  for (const auto& [ours, theirs] : pairs) {
    if (Access::is_same_view(ours, theirs)) continue;  // the two are tied
    if (share == 1 || !is_floating(ours.dtype())) {
      ours.assign(encoding_of(theirs) && !encoding_of(ours) ? decoded(theirs) : theirs);
      continue;
    }
    if (share == 0) continue;
    // As a weighted sum, and not a step along the difference, which an infinite mask would turn into NaN.
    const Tensor part = kernels::clone(theirs, ours.dtype());
    kernels::scale(part, share, part);
    kernels::scale(ours, 1 - share, ours);
    kernels::add(ours, part, ours);
  }
}

ParameterStore::ParameterStore(const ParameterStoreOptions& options) : root_(std::make_shared<detail::Registry>(), "") {
  if (!is_floating(options.dtype)) throw Error("ParameterStore: parameters are f32 or f64, not {}", options.dtype);
  if (options.encoding && options.dtype != DType::f32) throw Error("ParameterStore: only f32 can be encoded");
  root_.registry_->options = options;
}

Tensor ParameterStore::operator[](std::string_view name) const {
  const detail::Registry& registry = *root_.registry_;
  const auto found = registry.positions.find(name);
  if (found == registry.positions.end()) throw Error("there is no parameter '{}'", name);
  return registry.parameters[found->second].value;
}

std::string ParameterStore::name_of(const Tensor& parameter) const {
  const detail::Registration* registration = Access::storage(parameter).registration;
  if (!registration || registration->store != root_.registry_.get()) {
    throw Error("name_of: the tensor is not in this store");
  }
  return registration->name;
}

void freeze_scope(const Scope& scope) { set_frozen("freeze", scope, "", true); }

void ParameterStore::freeze(std::string_view prefix) { set_frozen("freeze", root_, prefix, true); }

void ParameterStore::unfreeze(std::string_view prefix) { set_frozen("unfreeze", root_, prefix, false); }

}  // namespace reel
