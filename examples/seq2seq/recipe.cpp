#include "recipe.h"

#include <reel/core/error.h>
#include <toml++/toml.h>

#include <algorithm>

namespace {

toml::table parsed(std::istream& input, const std::string& path) try {
  return toml::parse(std::string(std::istreambuf_iterator(input), {}));
} catch (const toml::parse_error& error) {
  throw reel::Error(
      "{}, line {}: {}. In TOML, text has quotes and a list has brackets, as in arch = \"luong\" and "
      "columns = [2, 4]",
      path, error.source().begin.line, error.description());
}

/// The value as it would be typed on the command line. Nothing for a type that no flag takes, such as a table.
std::optional<std::string> as_typed(const toml::node& value) {
  if (value.is_string()) return value.as_string()->get();
  if (value.is_boolean()) return fmt::format("{}", value.as_boolean()->get());
  if (value.is_integer()) return fmt::format("{}", value.as_integer()->get());
  if (value.is_floating_point()) return fmt::format("{}", value.as_floating_point()->get());
  return {};
}

}  // namespace

std::vector<CLI::ConfigItem> Recipe::from_config(std::istream& input) const {
  const auto path = app_.get_config_ptr()->as<std::string>();
  std::vector<CLI::ConfigItem> items;
  for (const auto& [key, value] : parsed(input, path)) {
    CLI::ConfigItem item;
    item.name = key.str();
    std::ranges::replace(item.name, '_', '-');
    const CLI::Option* flag = app_.get_option_no_throw("--" + item.name);
    if (!flag || flag == app_.get_config_ptr()) {
      throw reel::Error("{}: '{}' is not a flag of a recipe", path, key.str());
    }
    if (std::ranges::count(items, item.name, &CLI::ConfigItem::name) > 0) {
      throw reel::Error("{}: it sets '{}' twice", path, item.name);
    }
    const auto add = [&](const toml::node& one) {
      const std::optional<std::string> text = as_typed(one);
      if (!text) throw reel::Error("{}: '{}' must be text, a number, true or false", path, item.name);
      if (text->empty() && item.name != "prefix") throw reel::Error("{}: '{}' is empty", path, item.name);
      item.inputs.push_back(*text);
    };
    if (const toml::array* list = value.as_array(); list && !list->empty()) {
      for (const toml::node& one : *list) add(one);
    } else {
      add(value);
    }
    items.push_back(item);
  }
  return items;
}
