// A checkpoint is one safetensors file, so that it is replaced all at once. The state's numbers are JSON in its
// metadata.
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

using StoredTensors = std::map<std::string, safetensors::Stored>;

/// Takes one tensor for each of `wanted` out of `tensors`.
StoredTensors take(StoredTensors& tensors, const std::string& prefix, const NamedTensors& wanted) {
  StoredTensors taken;
  for (const auto& [name, x] : wanted) {
    const auto entry = tensors.extract(prefix + name);
    if (!entry || entry.mapped().shape != x.shape() || entry.mapped().dtype != x.dtype()) {
      throw Error("it has no {} that is {} {}", name, x.dtype(), x.shape());
    }
    taken[name] = entry.mapped();
  }
  return taken;
}

/// Each landmark is optional in the file, so a checkpoint needs no new version for one.
template <class Self, class Visit>
void for_each_number(Self& landmarks, const Visit& visit) {
  visit("first_lr", landmarks.first_lr);
  visit("first_weights", landmarks.first_weights);
  visit("first_loss", landmarks.first_loss);
  visit("last_loss", landmarks.last_loss);
}

Json json_of(const Landmarks& landmarks) {
  Json json{{"optimizer", landmarks.optimizer}};
  for_each_number(landmarks, [&](const char* name, const auto& number) {
    if (number) json[name] = *number;
  });
  return json;
}

Landmarks landmarks_in(const Json& json) {
  Landmarks landmarks;
  if (json.contains("optimizer")) json["optimizer"].get_to(landmarks.optimizer);
  for_each_number(landmarks, [&](const char* name, auto& number) {
    if (json.contains(name)) json[name].get_to(number.emplace());
  });
  return landmarks;
}

void check_same(const std::map<std::string, std::string>& stored, const std::map<std::string, std::string>& given) {
  for (const auto& [name, value] : stored) {
    if (!given.contains(name)) throw Error("that run has {} = {}, which this one does not know", name, value);
    if (given.at(name) == value) continue;
    throw Error("that run has {} = {}, but this one {}; they must be the same", name, value, given.at(name));
  }
}

RunState state_in(const safetensors::Contents& contents) {
  if (!contents.metadata.contains(state_key)) throw Error("it holds no training state");
  const Json json = Json::parse(contents.metadata.at(state_key));
  if (json.at("version") != format_version) {
    throw Error("it has format version {}, but this Reel reads version {}", json["version"].dump(), format_version);
  }
  auto state = json.get<RunState>();
  state.landmarks = landmarks_in(json.value("landmarks", Json::object()));
  return state;
}

/// Calls `read` on a checkpoint's contents, and names the file in its errors.
template <class Read>
RunState reading(const std::string& path, const Read& read) {
  const safetensors::Contents contents = safetensors::open(path);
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
  check_same(state.settings, settings);
  StoredTensors tensors = contents.stored;
  const NamedTensors model = by_name(params);
  const StoredTensors weights = take(tensors, "", model);
  const StoredTensors own = take(tensors, task_prefix(), task_state);
  for (size_t i = 0; i < state.kept.size(); ++i) {
    for (const auto& [name, x] : take(tensors, kept_prefix(i), model)) state.kept[i].weights[name] = x.tensor();
  }
  NamedTensors moments;
  for (const auto& [name, x] : tensors) {
    if (!name.starts_with(optimizer_prefix())) throw Error("it has {}, which is not in the model", name);
    moments[name.substr(optimizer_prefix().size())] = x.tensor();
  }
  check_same(state.landmarks.optimizer, optimizer.settings());
  optimizer.load_state(std::move(moments));
  for (const auto& [name, x] : weights) x.copy_to(model.at(name));
  for (const auto& [name, x] : own) x.copy_to(task_state.at(name));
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
  json["landmarks"] = json_of(state.landmarks);
  safetensors::save(tensors, {{state_key, json.dump()}}, path);
}

RunState read_state(const std::string& path) { return reading(path, state_in); }

RunState load_checkpoint(const std::string& path, const ParameterStore& params, Optimizer& optimizer,
                         const NamedTensors& task_state, const std::map<std::string, std::string>& settings) {
  return reading(path,
                 [&](const auto& contents) { return restore(contents, params, optimizer, task_state, settings); });
}

}  // namespace reel::optim
