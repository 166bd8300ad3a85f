// A checkpoint is one safetensors file, so that it is replaced all at once. The state's numbers are JSON in its
// metadata.
#include <reel/optim/internal/checkpoint.h>

#include <nlohmann/json.hpp>

namespace reel {
NLOHMANN_JSON_SERIALIZE_ENUM(Precision, {{Precision::f32, "f32"},
                                         {Precision::bf16, "bf16"},
                                         {Precision::int8, "int8"},
                                         {Precision::int4, "int4"}})
}

namespace reel::optim {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Means, sums, weights)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Kept, step, cost)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunLog::Place, log_bytes, event_file, event_bytes)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(RunState, settings, epochs, steps, ranks, threads, precision, epoch, batch, step,
                                   validated, since_best, weight, seconds, since_validation, since_log, log, kept)

namespace {

using Json = nlohmann::json;

constexpr auto state_key = "reel.checkpoint";
constexpr int format_version = 2;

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
StoredTensors take_tensors(StoredTensors& tensors, const std::string& prefix, const NamedTensors& wanted) {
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

/// Each landmark is optional in the file.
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

void check_settings(const std::map<std::string, std::string>& stored, const std::map<std::string, std::string>& given) {
  for (const auto& [name, value] : stored) {
    if (!given.contains(name)) throw Error("that run has {} = {}, which this one does not know", name, value);
    if (given.at(name) == value) continue;
    throw Error("that run has {} = {}, but this one {}; they must be the same", name, value, given.at(name));
  }
}

/// Version 1 had one event file, under one name.
void migrate_from_version_1(Json& json) {
  const Json sizes = json.at("log");
  json["log"] = RunLog::Place{sizes.at("lines"), RunLog::event_file_stem, sizes.at("events")};
}

RunState state_in(const safetensors::Contents& contents) {
  if (!contents.metadata.contains(state_key)) throw Error("it holds no training state");
  Json json = Json::parse(contents.metadata.at(state_key));
  if (json.at("version") == 1) {
    migrate_from_version_1(json);
  } else if (json["version"] != format_version) {
    throw Error("it has format version {}, but this Reel reads up to version {}", json["version"].dump(),
                format_version);
  }
  auto state = json.get<RunState>();
  state.landmarks = landmarks_in(json.value("landmarks", Json::object()));
  return state;
}

/// Calls `read`, and names the file in its errors.
template <class Read>
auto reading(const std::string& path, const Read& read) try {
  return read();
} catch (const Json::exception& error) {
  throw Error("cannot resume from {}: it is damaged ({})", path, error.what());
} catch (const Error& error) {
  throw Error("cannot resume from {}: {}", path, error.what());
}

RunState restore(const safetensors::Contents& contents, RunState state, const ParameterStore& params,
                 Optimizer& optimizer, const NamedTensors& task_state) {
  StoredTensors tensors = contents.stored;
  const NamedTensors model = by_name(params);
  const StoredTensors weights = take_tensors(tensors, "", model);
  const StoredTensors task_tensors = take_tensors(tensors, task_prefix(), task_state);
  for (size_t i = 0; i < state.kept.size(); ++i) {
    for (const auto& [name, x] : take_tensors(tensors, kept_prefix(i), model)) state.kept[i].weights[name] = x.tensor();
  }
  NamedTensors moments;
  for (const auto& [name, x] : tensors) {
    if (!name.starts_with(optimizer_prefix())) throw Error("it has {}, which is not in the model", name);
    moments[name.substr(optimizer_prefix().size())] = x.tensor();
  }
  optimizer.load_state(std::move(moments));
  for (const auto& [name, x] : weights) x.copy_to(model.at(name));
  for (const auto& [name, x] : task_tensors) x.copy_to(task_state.at(name));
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

Checkpoint::Checkpoint(std::string path)
    : path_(std::move(path)),
      contents_(safetensors::open(path_)),
      state_(reading(path_, [&] { return state_in(contents_); })) {}

void Checkpoint::check_same(const std::map<std::string, std::string>& settings, const Optimizer& optimizer) const {
  reading(path_, [&] {
    check_settings(state_.settings, settings);
    check_settings(state_.landmarks.optimizer, optimizer.settings());
  });
}

std::optional<double> Checkpoint::lr() const {
  const auto found = contents_.stored.find(optimizer_prefix() + "lr");
  if (found == contents_.stored.end()) return {};
  return reading(path_, [&] { return found->second.tensor().item<double>(); });
}

RunState Checkpoint::load(const ParameterStore& params, Optimizer& optimizer, const NamedTensors& task_state) const {
  return reading(path_, [&] { return restore(contents_, state_, params, optimizer, task_state); });
}

}  // namespace reel::optim
