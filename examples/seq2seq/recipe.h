#pragma once

#include <CLI/CLI.hpp>

/// A TOML file in which every key is a flag.
class Recipe : public CLI::ConfigTOML {
 public:
  explicit Recipe(const CLI::App& app) : app_(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override;

 private:
  const CLI::App& app_;
};
