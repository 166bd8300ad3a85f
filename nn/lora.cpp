#include <reel/core/internal/names.h>
#include <reel/core/internal/registration.h>
#include <reel/core/tape.h>
#include <reel/nn/internal/initial.h>
#include <reel/nn/lora.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/matmul.h>
#include <reel/ops/shape.h>

#include <algorithm>
#include <cmath>

namespace reel::nn {
namespace {

using reel::detail::Adaptation;
using reel::detail::Registration;

Registration& registration_of(const Tensor& parameter) {
  return *reel::detail::Access::storage(parameter).registration;
}

/// "encoder.fc.weight" -> "encoder.fc". Any other name stands for itself.
std::string layer_of(const std::string& name) {
  constexpr std::string_view suffix = ".weight";
  return name.ends_with(suffix) ? name.substr(0, name.size() - suffix.size()) : name;
}

bool is_named_by(const std::string& name, const std::string& target) {
  return is_under(name, target) || layer_of(name).ends_with("." + target) || name.ends_with("." + target);
}

bool is_named_by_any(const std::string& name, const std::vector<std::string>& targets) {
  return std::ranges::any_of(targets, [&](const std::string& target) { return is_named_by(name, target); });
}

/// The name under which a parameter gets an adapter, or "" for none. A table is a linear layer's weight only under the
/// further names that are tied to it. A matrix with no role has to be named itself.
std::string adapted_name(const Parameter& p, const LoRAOptions& options) {
  if (p.value.dim() != 2 || !reel::detail::Access::is_parameter(p.value)) return "";
  const Role role = registration_of(p.value).role;
  std::vector<std::string> names = p.aliases;
  if (role != Role::table) names.insert(names.begin(), p.name);
  const bool is_linear = role == Role::linear || role == Role::transposed_linear;
  for (const std::string& name : names) {
    if (is_named_by_any(name, options.exclude)) return "";
    const auto chooses = [&](const std::string& target) {
      const bool is_only_a_prefix = is_under(name, target) && target != name && target != layer_of(name);
      return is_named_by(name, target) && (is_linear || !is_only_a_prefix);
    };
    if (options.targets.empty() ? is_linear : std::ranges::any_of(options.targets, chooses)) return name;
  }
  return "";
}

DType dtype_of_store(const Scope& base) {
  const std::vector<Parameter> parameters = base.parameters();
  return parameters.empty() ? DType::f32 : parameters[0].value.dtype();
}

}  // namespace

/// That of one weight.
class LoRA::Adapter {
 public:
  Adapter(const Scope& scope, const Tensor& weight, const LoRAOptions& options) : weight_(reel::detach(weight)) {
    const int64_t in = weight.size(is_transposed() ? 0 : 1);
    const int64_t out = weight.size(is_transposed() ? 1 : 0);
    adaptation_ = std::make_shared<Adaptation>(
        Adaptation{scope.parameter("lora_A.weight", {options.rank, in}, uniform_by_size("LoRA", in)),
                   scope.parameter("lora_B.weight", {out, options.rank}, init::constant(0)),
                   options.alpha / static_cast<double>(options.rank), options.dropout});
  }
  Adapter(const Adapter&) = delete;
  Adapter& operator=(const Adapter&) = delete;
  ~Adapter() { detach(); }

  void attach() {
    const bool had_one = std::exchange(registration_of(weight_).adaptation, adaptation_) != nullptr;
    if (!had_one) ++reel::detail::adapted_weights;
  }

  void detach() {
    if (registration_of(weight_).adaptation != adaptation_) return;
    registration_of(weight_).adaptation = nullptr;
    --reel::detail::adapted_weights;
  }

  void check_can_merge() const {
    const Registration& registration = registration_of(weight_);
    if (registration.role == Role::table) {
      throw Error("merge: '{}' is an embedding too, which its adapter would then change; keep it as an adapter",
                  registration.name);
    }
    const Precision held = encoding_of(weight_).value_or(Precision::f32);
    if (held == Precision::f32) return;
    throw Error("merge: '{}' is held in {}, which would round the change away; load it in f32 to merge",
                registration.name, held);
  }

  void merge() {
    detach();
    const NoGrad constant;
    const PrecisionGuard unrounded(Precision::f32);
    const Tensor change = matmul(adaptation_->scale * adaptation_->up, decoded(adaptation_->down));
    weight_.assign(decoded(weight_) + (is_transposed() ? transpose(change, 0, 1) : change));
  }

 private:
  bool is_transposed() const { return registration_of(weight_).is_transposed(); }

  Tensor weight_;
  std::shared_ptr<const Adaptation> adaptation_;
};

LoRA::LoRA(const Scope& base, const LoRAOptions& options)
    : options_(options), params_({.seed = options.seed, .dtype = dtype_of_store(base)}) {
  if (options.rank < 1 || !std::isfinite(options.alpha)) {
    throw Error("LoRA: it needs a rank of at least 1 and a finite alpha, not {} and {}", options.rank, options.alpha);
  }
  check_probability("LoRA", "dropout", options.dropout);
  options_.targets.clear();
  options_.exclude.clear();
  std::vector<std::string> names;
  for (const Parameter& p : relative_state("LoRA", base)) {
    const std::string name = adapted_name(p, options);
    if (name.empty()) continue;
    names.push_back(name);
    options_.targets.push_back(layer_of(name));
    adapters_.push_back(std::make_shared<Adapter>(params_.root() / layer_of(name), p.value, options));
  }
  for (const std::string& target : options.targets) {
    if (std::ranges::any_of(names, [&](const std::string& name) { return is_named_by(name, target); })) continue;
    throw Error("LoRA: the target '{}' names no weight of a linear layer", target);
  }
  if (names.empty()) throw Error("LoRA: the model has no linear layer to adapt");
  freeze_scope(base);
  attach();
}

void LoRA::attach() {
  for (const std::shared_ptr<Adapter>& adapter : adapters_) adapter->attach();
}

void LoRA::detach() {
  for (const std::shared_ptr<Adapter>& adapter : adapters_) adapter->detach();
}

void LoRA::merge() {
  for (const std::shared_ptr<Adapter>& adapter : adapters_) adapter->check_can_merge();
  for (const std::shared_ptr<Adapter>& adapter : adapters_) adapter->merge();
}

}  // namespace reel::nn
