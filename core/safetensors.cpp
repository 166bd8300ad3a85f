#include <reel/core/internal/names.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/safetensors_format.h>
#include <reel/core/safetensors.h>

#include <algorithm>
#include <optional>

namespace reel {

struct detail::StoredTensor : safetensors::Stored {};

namespace {

using safetensors::Stored;

std::shared_ptr<const detail::StoredTensor> shared(Stored x) {
  return std::make_shared<detail::StoredTensor>(detail::StoredTensor{std::move(x)});
}

bool is_under_any(const std::string& name, const std::vector<std::string>& prefixes) {
  return std::ranges::any_of(prefixes, [&](const std::string& prefix) { return is_under(name, prefix); });
}

/// Whether the shapes are equal, and the dtypes are equal or both floats.
bool can_load_into(const Stored& x, const Tensor& value) {
  const bool are_floats = is_floating(x.dtype) && is_floating(value.dtype());
  return x.shape == value.shape() && (x.dtype == value.dtype() || are_floats);
}

void load_parameters(const Scope& params, std::map<std::string, Stored> stored, const std::string& source,
                     const LoadOptions& options) {
  const std::vector<Parameter> state = relative_state("load", params);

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
      if (!x.fault.empty()) {
        problems += "\n  " + x.fault;
      } else if (!can_load_into(x, value)) {
        problems += fmt::format("\n  {} is {} {} in the file, but {} {} in the model", name, x.dtype, x.shape,
                                value.dtype(), value.shape());
      } else if (found && found->fault.empty() && !found->has_same_values(x)) {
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

NamedTensors load_tensors(const std::string& path) {
  const safetensors::Contents contents = safetensors::open(path);
  for (const auto& [name, x] : contents.stored) {
    if (!x.fault.empty()) throw Error("cannot load {}: {}", path, x.fault);
  }
  return contents.tensors();
}

void save(const Scope& params, const std::string& path) {
  NamedTensors tensors;
  safetensors::Metadata ties;  // from the name left out to the name kept, as the reference writer notes them
  for (const Parameter& parameter : relative_state("save", params)) {
    detail::check_is_set("save", parameter);
    tensors[parameter.name] = parameter.value;
    for (const std::string& alias : parameter.aliases) ties[alias] = parameter.name;
  }
  safetensors::save(tensors, ties, path);
}

void load(const Scope& params, const std::string& path, const LoadOptions& options) {
  load_parameters(params, safetensors::open(path).stored, path, options);
}

void load(const Scope& params, std::span<const std::byte> bytes, const LoadOptions& options) {
  const std::string source = "the weights in memory";
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  load_parameters(params, safetensors::decode(text, source).stored, source, options);
}

void load(const Scope& params, const NamedTensors& tensors, const LoadOptions& options) {
  std::map<std::string, Stored> stored;
  for (const auto& [name, x] : tensors) stored[name] = Stored::of(x);
  load_parameters(params, std::move(stored), "the weights", options);
}

void load(const Scope& params, const TensorFiles& tensors, const LoadOptions& options) {
  std::map<std::string, Stored> stored;
  for (const auto& [name, x] : tensors.tensors_) stored[name] = static_cast<const Stored&>(*x);
  load_parameters(params, std::move(stored), "the weights", options);
}

TensorFiles::TensorFiles(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    for (auto& [name, x] : safetensors::open(path).stored) {
      if (contains(name)) throw Error("cannot load {}: an earlier file has '{}' too", path, name);
      tensors_[name] = shared(std::move(x));
    }
  }
}

const detail::StoredTensor& TensorFiles::at(const std::string& name) const {
  if (!contains(name)) throw Error("the weights have no '{}'", name);
  return *tensors_.at(name);
}

std::vector<std::string> TensorFiles::names() const {
  std::vector<std::string> all;
  all.reserve(tensors_.size());
  for (const auto& [name, x] : tensors_) all.push_back(name);
  return all;
}

Shape TensorFiles::shape(const std::string& name) const { return at(name).shape; }

Tensor TensorFiles::read(const std::string& name) const { return at(name).tensor(); }

bool TensorFiles::are_equal(const std::string& a, const std::string& b) const { return at(a).has_same_values(at(b)); }

bool TensorFiles::contains(const std::string& name) const { return tensors_.contains(name); }

void TensorFiles::erase(const std::string& name) { tensors_.erase(name); }

void TensorFiles::rename(const std::string& name, const std::string& new_name) {
  const auto entry = tensors_.extract(name);
  if (entry) tensors_[new_name] = entry.mapped();
}

void TensorFiles::set(const std::string& name, const Tensor& x) { tensors_[name] = shared(Stored::of(x)); }

}  // namespace reel
