// What the verbs' flags share.
#include <reel/core/threads.h>
#include <reel/ops/machine.h>

#include <algorithm>
#include <map>

#include "command.h"

namespace {

/// Null unless the word is the name of a flag that takes a value.
const CLI::Option* flag_with_value(const CLI::App& app, const std::string& word) {
  const CLI::Option* flag = word.starts_with("--") ? app.get_option_no_throw(word) : nullptr;
  return flag && flag->get_expected_min() > 0 ? flag : nullptr;
}

std::string without_leading_zeros(std::string number) {
  while (number.size() > 1 && (number[0] == '0' || number[0] == '+' || number[0] == ' ')) number.erase(0, 1);
  return number;
}

/// Refuses missing and empty values, and splits each `--flag=` into the flag and an empty word.
std::vector<std::string> checked_words(const CLI::App& app, const std::vector<std::string>& words) {
  std::vector<std::string> checked;
  std::string flag;
  for (const std::string& word : words) {
    const bool is_value = !checked.empty() && flag_with_value(app, checked.back());
    if (is_value && word.starts_with("--") && app.get_option_no_throw(word.substr(0, word.find('=')))) {
      throw CLI::ValidationError(flag, "its value is missing before " + word);
    }
    const bool has_empty_value =
        !is_value && word.ends_with('=') && flag_with_value(app, word.substr(0, word.size() - 1));
    checked.push_back(has_empty_value ? word.substr(0, word.size() - 1) : word);
    if (!is_value && word.starts_with("--")) flag = checked.back();
    if (has_empty_value) checked.emplace_back();
    if (checked.back().empty() && flag != "--prefix") throw CLI::ValidationError(flag, "its value is empty");
  }
  return checked;
}

}  // namespace

void command::parse(CLI::App& app, const std::vector<std::string>& words) {
  for (CLI::Option* flag : app.get_options()) {
    const std::string type = flag->get_type_name();
    if (type.starts_with("INT") || type.starts_with("UINT")) flag->transform(without_leading_zeros);
  }
  std::vector<std::string> checked = checked_words(app, words);
  std::ranges::reverse(checked);  // as CLI11 takes them
  app.parse(checked);
}

CLI::Option* command::add_switch(CLI::App& app, const std::string& name, std::optional<bool>& value,
                                 const std::string& help) {
  return app
      .add_flag_function(
          "--" + name + ",!--no-" + name, [&value](int64_t sum) { value = sum > 0; }, help)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

void command::add_prefix(CLI::App& app, std::optional<std::string>& prefix, const std::string& help) {
  app.add_option_function<std::string>(
      "--prefix", [&prefix](const std::string& text) { prefix = text; }, help);
}

void command::add_machine_flags(CLI::App& app, reel::Precision& precision, bool inference) {
  app.add_option_function<int>("--threads", reel::set_num_threads, "Threads; by default, one for each CPU")
      ->check(CLI::Range(1, 1024));
  using enum reel::Precision;
  precision = reel::fastest_precision();
  std::map<std::string, reel::Precision> names{{"auto", precision}, {"f32", f32}, {"bf16", bf16}};
  if (inference) names["int8"] = int8;
  app.add_option_function<std::string>(
         "--precision", [names, &precision](const std::string& name) { precision = names.at(name); },
         "Of matrix products; auto is bf16 where that is faster")
      ->transform(CLI::IsMember(names, CLI::ignore_case))
      ->default_str("auto");
}

CLI::Validator command::positive() {
  return {
      [](const std::string& text) { return std::strtod(text.c_str(), nullptr) > 0 ? "" : text + " is not above 0"; },
      ""};
}
