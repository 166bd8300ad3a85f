#include <reel/core/cpu/basic.h>
#include <reel/core/internal/names.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/safetensors_format.h>
#include <reel/core/safetensors.h>

#include <algorithm>
#include <optional>

namespace reel {
namespace {

using safetensors::Stored;

bool is_under_any(const std::string& name, const std::vector<std::string>& prefixes) {
  return std::ranges::any_of(prefixes, [&](const std::string& prefix) { return is_under(name, prefix); });
}

/// Whether the shapes are equal, and the dtypes are equal or both floats.
bool can_load_into(const Stored& x, const Tensor& value) {
  const bool are_floats = is_floating(x.dtype) && is_floating(value.dtype());
  return x.shape == value.shape() && (x.dtype == value.dtype() || are_floats);
}

void load_parameters(const ParameterStore& params, std::map<std::string, Stored> stored, const std::string& source,
                     const LoadOptions& options) {
  const std::vector<Parameter> state = params.state();
  for (const Parameter& parameter : state) detail::check_not_replaced("load", parameter);

  // Take each parameter out of `stored`, under all of its names, and list whatever does not fit.
  std::vector<std::pair<Tensor, Stored>> assignments;
  std::string problems;
  for (const auto& [first_name, value, aliases] : state) {
    std::vector<std::string> names = aliases;
    names.insert(names.begin(), first_name);
    std::optional<Stored> found;
    bool may_be_missing = false;
    for (const std::string& name : names) {
      may_be_missing |= is_under_any(name, options.allow_missing);
      const auto entry = stored.extract(name);
      if (!entry) continue;
      const Stored& x = entry.mapped();
      if (!can_load_into(x, value)) {
        problems += fmt::format("\n  {} is {} {} in the file, but {} {} in the model", name, x.dtype, x.shape,
                                value.dtype(), value.shape());
      } else if (found && found->tensor().to_vector<double>() != x.tensor().to_vector<double>()) {
        problems += fmt::format("\n  {} is tied to {} in the model, but differs from it in the file", name, first_name);
      }
      found = x;
    }
    if (found) {
      assignments.emplace_back(value, *found);
    } else if (!may_be_missing) {
      problems += fmt::format("\n  {} is missing from the file", first_name);
    }
  }
  for (const auto& [name, x] : stored) {
    if (!is_under_any(name, options.allow_extra)) problems += fmt::format("\n  {} is not in the model", name);
  }
  if (!problems.empty()) throw Error("cannot load {}: it does not fit the model:{}", source, problems);

  // Everything fits, so write the values.
  for (const auto& [parameter, value] : assignments) {
    detail::prepare_write(parameter, true);  // for the whole, since `copy_to` may write it a piece at a time
    value.copy_to(parameter);
  }
  // Parameters that are still unset get their initializer.
  for (const Parameter& parameter : state) detail::prepare_write(parameter.value, false);
}

}  // namespace

void save_tensors(const NamedTensors& tensors, const std::string& path) { safetensors::save(tensors, {}, path); }

NamedTensors load_tensors(const std::string& path) { return safetensors::open(path).tensors(); }

void save(const ParameterStore& params, const std::string& path) {
  NamedTensors tensors;
  safetensors::Metadata ties;  // from the name left out to the name kept, as the reference writer notes them
  for (const Parameter& parameter : params.state()) {
    detail::check_not_replaced("save", parameter);
    detail::check_is_set("save", parameter);
    tensors[parameter.name] = parameter.value;
    for (const std::string& alias : parameter.aliases) ties[alias] = parameter.name;
  }
  safetensors::save(tensors, ties, path);
}

void load(ParameterStore& params, const std::string& path, const LoadOptions& options) {
  load_parameters(params, safetensors::open(path).stored, path, options);
}

void load(ParameterStore& params, std::span<const std::byte> bytes, const LoadOptions& options) {
  const std::string source = "the weights in memory";
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  load_parameters(params, safetensors::decode(text, source).stored, source, options);
}

void load(ParameterStore& params, const NamedTensors& tensors, const LoadOptions& options) {
  NamedTensors dense;  // owns the bytes that `stored` points to
  std::map<std::string, Stored> stored;
  for (const auto& [name, x] : tensors) {
    dense[name] = kernels::dense(x);
    stored[name] = Stored::of(dense[name]);
  }
  load_parameters(params, std::move(stored), "the weights", options);
}

}  // namespace reel
