#include <reel/core/error.h>
#include <reel/models/text/internal/json_lines.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace reel::text {
namespace {

using OrderedJson = nlohmann::ordered_json;

/// Not an object if the line is none. What lies deeper than a field of "translation" is left out.
OrderedJson fields_in(const std::string& line) {
  const auto is_shallow = [](int depth, OrderedJson::parse_event_t, const OrderedJson&) { return depth <= 2; };
  const OrderedJson row = OrderedJson::parse(line, is_shallow, false);
  return row.contains("translation") && row["translation"].is_object() ? row["translation"] : row;
}

std::string as_text(const OrderedJson& value) {
  if (value.is_null()) return {};
  std::string text = value.is_string() ? replaced(value.get_ref<const std::string&>(), "\r\n", "\n") : value.dump();
  std::ranges::replace(text, '\r', '\n');
  std::ranges::replace(text, '\0', ' ');
  return text;
}

}  // namespace

std::vector<std::string> json_fields(const std::string& line) {
  const OrderedJson row = fields_in(line);
  if (!row.is_object()) return {};
  std::vector<std::string> names;
  for (const auto& [name, value] : row.items()) {
    if (value.is_primitive()) names.push_back(name);
  }
  return names;
}

std::vector<std::string> json_cells(const std::string& line, const std::vector<std::string>& fields) {
  if (trim(line).empty()) return {};
  const OrderedJson row = fields_in(line);
  if (!row.is_object()) throw Error("it is not a JSON object, as each line of JSON Lines must be");
  std::vector<std::string> cells;
  for (const std::string& name : fields) {
    const auto value = row.find(name);
    if (value != row.end() && !value->is_primitive()) throw Error("its field '{}' is not text", name);
    cells.push_back(value == row.end() ? "" : as_text(*value));
  }
  if (std::ranges::none_of(fields, [&](const std::string& name) { return row.contains(name); })) {
    throw Error("it has none of the first row's fields, such as '{}'", fields[0]);
  }
  return cells;
}

}  // namespace reel::text
