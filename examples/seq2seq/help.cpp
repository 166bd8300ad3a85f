// How --help shows a flag. Ranges and conflicts are left to the error that a wrong use gets.
#include <algorithm>

#include "verbs.h"

namespace {

class PlainHelp : public CLI::Formatter {
  std::string make_option_name(const CLI::Option* flag, bool) const override {
    std::string names;
    for (const std::string& name : flag->get_lnames()) names += (names.empty() ? "--" : ", --") + name;
    return names;
  }

  /// CLI11 gives a type as INT, as INT:INT in [1 - 9], or with its choices as TEXT:{a,b}.
  std::string make_option_opts(const CLI::Option* flag) const override {
    if (flag->get_expected_min() == 0) return "";
    const std::string type = flag->get_type_name();
    if (const size_t brace = type.find('{'); brace != std::string::npos) {
      std::string choices = type.substr(brace + 1, type.find('}') - brace - 1);
      std::ranges::replace(choices, ',', '|');
      return " " + choices;
    }
    const std::string kind = type.substr(0, type.find(':'));
    if (kind == "INT" || kind == "UINT") return " N";
    if (kind == "FLOAT") return " X";
    return fmt::format(" {}{}", kind, flag->get_expected_max() > 1 ? "..." : "");
  }

  std::string make_option_desc(const CLI::Option* flag) const override {
    if (flag->get_required()) return flag->get_description() + " (required)";
    if (flag->get_default_str().empty()) return flag->get_description();
    return fmt::format("{} (default {})", flag->get_description(), flag->get_default_str());
  }
};

}  // namespace

void command::use_plain_help(CLI::App& app) { app.formatter(std::make_shared<PlainHelp>()); }
