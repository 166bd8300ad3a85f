#pragma once

#include <reel/core/error.h>
#include <reel/models/text/lines.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <sstream>

/// TOML, read as all our text is, in which every key has to be a flag.
class Recipe : public CLI::ConfigTOML {
 public:
  explicit Recipe(const CLI::App& app) : app_(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    const auto path = app_.get_config_ptr()->as<std::string>();
    std::stringstream clean;
    for (const std::string& line : reel::text::split_lines(std::string(std::istreambuf_iterator(input), {}), path)) {
      clean << line << '\n';
    }
    std::vector<CLI::ConfigItem> items = CLI::ConfigTOML::from_config(clean);
    for (CLI::ConfigItem& item : items) {
      std::ranges::replace(item.name, '_', '-');
      if (item.parents.empty() && app_.get_option_no_throw("--" + item.name)) continue;
      throw reel::Error("{}: '{}' is not a flag of train", path, item.parents.empty() ? item.name : item.parents[0]);
    }
    return items;
  }

 private:
  const CLI::App& app_;
};
