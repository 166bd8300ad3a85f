#include <reel/models/text/internal/pipeline/steps.h>
#include <reel/models/text/internal/unicode.h>

namespace reel::text::pipeline {
namespace {

/// Counts brackets outside strings. The parser's callback could tell the depth too, but makes parsing quadratic.
void check_depth(std::string_view text) {
  int64_t depth = 0;
  bool is_in_string = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      is_in_string = !is_in_string;
    } else if (is_in_string) {
      if (c == '\\') ++at;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if (c == ']' || c == '}') {
      --depth;
    }
    if (depth > deepest_json) throw Error("the JSON nests too deeply, past the limit of {} levels", deepest_json);
  }
}

/// A value as a message shows it.
std::string shown(const Json& value) {
  constexpr size_t most_shown = 80;
  return std::string(head(value.dump(), most_shown));
}

}  // namespace

Json parse_json(std::string_view text) {
  check_depth(text);
  return Json::parse(text);
}

const Json& member(const Json& object, std::string_view key) {
  static const Json null;
  const auto found = object.find(std::string(key));
  return found == object.end() ? null : *found;
}

bool flag(const Json& object, const std::string& key, bool usual) {
  const Json& value = member(object, key);
  if (value.is_null()) return usual;
  if (!value.is_boolean()) throw Error("{} is {}, but must be true or false", key, shown(value));
  return value.get<bool>();
}

std::string text_of(const Json& object, const std::string& key, std::string_view usual) {
  const Json& value = member(object, key);
  if (value.is_null()) return std::string(usual);
  if (!value.is_string()) throw Error("{} is {}, but must be a string", key, shown(value));
  return value.get<std::string>();
}

int64_t id_from(const Json& number) {
  const int64_t id = number.is_number_integer() ? number.get<int64_t>() : -1;
  if (id < 0 || id >= most_ids) throw Error("{} is not an integer from 0 to {}", shown(number), most_ids - 1);
  return id;
}

void Step::allow(std::string_view names) const {
  for (const auto& option : options.items()) {
    if (option.key() != "type" && !is_among(option.key(), names)) refuse(option.key());
  }
}

void Step::refuse() const { throw Error("Reel lacks the {} '{}'", stage, type); }

void Step::refuse(const std::string& option) const {
  throw Error("Reel lacks the {} {} with {} = {}", stage, type, option, shown(member(options, option)));
}

std::vector<Step> steps_of(const Json& json, const std::string& stage, const std::string& list_key) {
  if (json.is_null()) return {};
  const Step step{stage, text_of(json, "type"), json};
  if (step.type != "Sequence") return {step};
  step.allow(list_key);
  std::vector<Step> steps;
  for (const Json& part : json.at(list_key)) {
    for (const Step& inner : steps_of(part, stage, list_key)) steps.push_back(inner);
    if (steps.size() > most_steps) throw Error("the {} has more steps than the limit of {}", stage, most_steps);
  }
  return steps;
}

}  // namespace reel::text::pipeline
