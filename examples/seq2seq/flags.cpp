// What the verbs' flags share.
#include <reel/core/threads.h>
#include <reel/models/seq2seq/names.h>
#include <reel/ops/machine.h>

#include <algorithm>
#include <map>

#include "verbs.h"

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
    if (checked.back().empty() && flag != "--prefix" && flag != "--system") {
      throw CLI::ValidationError(flag, "its value is empty");
    }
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

CLI::Option* command::add_precision(CLI::App& app, std::optional<reel::Precision>& precision, const std::string& help) {
  std::map<std::string, std::optional<reel::Precision>> names{{"auto", std::nullopt}};
  names.insert(reel::seq2seq::precision_names().begin(), reel::seq2seq::precision_names().end());
  return app
      .add_option_function<std::string>(
          "--precision", [names, &precision](const std::string& name) { precision = names.at(name); }, help)
      ->transform(CLI::IsMember(names, CLI::ignore_case))
      ->default_str("auto");
}

void command::add_machine_flags(CLI::App& app, std::optional<reel::Precision>& precision) {
  app.add_option_function<int>("--threads", reel::set_num_threads, "Threads; by default, one for each CPU")
      ->check(CLI::Range(1, 1024));
  add_precision(app, precision,
                "Of the weights and their products; auto is as they were exported, or bf16 where that is faster");
}

void command::add_model_flags(CLI::App& app, std::string& folder, reel::seq2seq::Translator::LoadOptions& options) {
  app.add_option("--model", folder, "The folder that train made, or a Hugging Face or PEFT folder")
      ->required()
      ->type_name("DIR");
  add_loading_flags(app, options);
}

void command::add_loading_flags(CLI::App& app, reel::seq2seq::Translator::LoadOptions& options) {
  app.add_option("--base", options.base, "The model under a folder of adapters, if it is not where that says")
      ->type_name("DIR");
  app.add_flag_callback(
      "--last", [&options] { options.weights = reel::seq2seq::Translator::Weights::last; },
      "Use the weights of the last checkpoint, and not the best");
}

reel::seq2seq::Translator command::load_to_run(const std::string& folder,
                                               reel::seq2seq::Translator::LoadOptions options) {
  options.keeps_saved_encoding = !options.encoding;
  options.encoding = options.encoding.value_or(reel::fastest_precision());
  return reel::seq2seq::Translator::load(folder, options);
}

std::vector<CLI::Option*> command::add_sampling_flags(CLI::App& app, reel::search::Options& search,
                                                      reel::Stated<bool>& sample, uint64_t& seed) {
  add_stated(app, "--no-repeat-ngram", search.no_repeat_ngram, "Allow no run of so many tokens twice; 0 allows any")
      ->check(CLI::Range(0, 512));
  add_stated(app, "--repetition-penalty", search.repetition_penalty,
             "Above 1, tokens that have come before are less likely")
      ->check(positive());

  app.option_defaults()->group("Sampling");
  const std::vector<CLI::Option*> flags{
      app.add_flag("--sample")->description("Draw the output at random; each of the next three flags implies it"),
      add_stated(app, "--temperature", search.temperature, "Lower is tamer")->check(positive()),
      add_stated(app, "--top-k", search.top_k, "Draw among so many likeliest tokens; 0 for all")
          ->check(CLI::Range(int64_t{0}, reel::text::max_vocab)),
      add_stated(app, "--top-p", search.top_p, "Draw among the likeliest that have this much probability")
          ->check(CLI::Range(0.0, 1.0))
          ->check(positive())};
  for (CLI::Option* flag : flags) flag->each([&sample](const std::string&) { sample = true; });
  app.add_option("--seed", seed, "Of the draws")->capture_default_str();
  return flags;
}

CLI::Validator command::positive() {
  return {
      [](const std::string& text) { return std::strtod(text.c_str(), nullptr) > 0 ? "" : text + " is not above 0"; },
      ""};
}
