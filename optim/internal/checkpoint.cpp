// A checkpoint is one safetensors file, so that it is replaced all at once. The state's numbers are JSON in its
// metadata.
#include <reel/core/file.h>
#include <reel/core/internal/safetensors_format.h>
#include <reel/optim/internal/checkpoint.h>

#include <nlohmann/json.hpp>

namespace reel {
NLOHMANN_JSON_SERIALIZE_ENUM(Precision, {{Precision::f32, "f32"}, {Precision::bf16, "bf16"}, {Precision::int8, "int8"}})
}

namespace reel::optim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Means, sums, weights)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Kept, step, cost)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunLog::Sizes, lines, events)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunState, settings, epochs, steps, ranks, threads, precision, epoch, batch, step,
                                   validated, since_best, skipped_in_a_row, weight, seconds, since_validation,
                                   since_log, log, kept)

namespace {

using Json = nlohmann::json;

constexpr auto state_key = "reel.checkpoint";
constexpr int format_version = 1;

std::string optimizer_prefix() { return fmt::format("{}.optimizer.", RunFolder::state_prefix); }
std::string task_prefix() { return fmt::format("{}.task.", RunFolder::state_prefix); }
std::string kept_prefix(size_t i) { return fmt::format("{}.kept{}.", RunFolder::state_prefix, i); }

NamedTensors by_name(const ParameterStore& params) {
  NamedTensors tensors;
  for (const Parameter& p : params.state()) tensors[p.name] = p.value;
  return tensors;
}

/// Takes one tensor for each of `wanted` out of `tensors`.
NamedTensors take(NamedTensors& tensors, const std::string& prefix, const NamedTensors& wanted) {
  NamedTensors taken;
  for (const auto& [name, x] : wanted) {
    const auto entry = tensors.extract(prefix + name);
    if (!entry || entry.mapped().shape() != x.shape() || entry.mapped().dtype() != x.dtype()) {
      throw Error("it has no {} that is {} {}", name, x.dtype(), x.shape());
    }
    taken[name] = entry.mapped();
  }
  return taken;
}

RunState state_in(const safetensors::Contents& contents) {
  if (!contents.metadata.contains(state_key)) throw Error("it holds no training state");
  const Json json = Json::parse(contents.metadata.at(state_key));
  if (json.at("version") != format_version) {
    throw Error("it has format version {}, but this Reel reads version {}", json["version"].dump(), format_version);
  }
  return json.get<RunState>();
}

/// Calls `read` on a checkpoint's contents, and names the file in its errors.
template <class Read>
RunState reading(const std::string& path, const Read& read) {
  const std::string bytes = read_file(path);
  const safetensors::Contents contents = safetensors::decode(bytes, path);
  try {
    return read(contents);
  } catch (const Json::exception& error) {
    throw Error("cannot resume from {}: it is damaged ({})", path, error.what());
  } catch (const Error& error) {
    throw Error("cannot resume from {}: {}", path, error.what());
  }
}

RunState restore(const safetensors::Contents& contents, const ParameterStore& params, Optimizer& optimizer,
                 const NamedTensors& task_state, const std::map<std::string, std::string>& settings) {
  RunState state = state_in(contents);
  for (const auto& [name, value] : state.settings) {
    if (!settings.contains(name)) throw Error("that run has {} = {}, which this one does not know", name, value);
    if (settings.at(name) == value) continue;
    throw Error("that run has {} = {}, but this one {}; they must be the same", name, value, settings.at(name));
  }
  NamedTensors tensors = contents.tensors();
  const NamedTensors weights = take(tensors, "", by_name(params)), own = take(tensors, task_prefix(), task_state);
  for (size_t i = 0; i < state.kept.size(); ++i) {
    state.kept[i].weights = take(tensors, kept_prefix(i), weights);
  }
  NamedTensors moments;
  for (const auto& [name, x] : tensors) {
    if (!name.starts_with(optimizer_prefix())) throw Error("it has {}, which is not in the model", name);
    moments[name.substr(optimizer_prefix().size())] = x;
  }
  optimizer.load_state(std::move(moments));
  for (const auto& [name, x] : weights) params[name].assign(x);
  for (const auto& [name, x] : own) task_state.at(name).assign(x);
  return state;
}

}  // namespace

void save_checkpoint(const std::string& path, const ParameterStore& params, const Optimizer& optimizer,
                     const NamedTensors& task_state, const RunState& state) {
  NamedTensors tensors = by_name(params);
  for (const auto& [name, x] : task_state) tensors[task_prefix() + name] = x;
  for (const auto& [name, x] : optimizer.state()) tensors[optimizer_prefix() + name] = x;
  for (size_t i = 0; i < state.kept.size(); ++i) {
    for (const auto& [name, x] : state.kept[i].weights) tensors[kept_prefix(i) + name] = x;
  }
  Json json = state;
  json["version"] = format_version;
  write_file(path, safetensors::encode(tensors, {{state_key, json.dump()}}));
}

RunState read_state(const std::string& path) { return reading(path, state_in); }

RunState load_checkpoint(const std::string& path, const ParameterStore& params, Optimizer& optimizer,
                         const NamedTensors& task_state, const std::map<std::string, std::string>& settings) {
  return reading(path,
                 [&](const auto& contents) { return restore(contents, params, optimizer, task_state, settings); });
}

}  // namespace reel::optim
