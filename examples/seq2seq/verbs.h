#pragma once

#include <reel/core/precision.h>
#include <reel/models/seq2seq/translator.h>

#include <CLI/CLI.hpp>
#include <optional>
#include <string_view>

namespace command {

// A verb declares its flags on `app`, and sets the callback that runs once they are parsed.
using reel::seq2seq::Families;
void train(CLI::App& app, const Families& families);
void translate(CLI::App& app, const Families& families);
void chat(CLI::App& app, const Families& families);
void score(CLI::App& app, const Families& families);
void export_model(CLI::App& app, const Families& families);

/// --base and --last.
void add_loading_flags(CLI::App& app, reel::seq2seq::Translator::LoadOptions& options);

/// --model for a single folder, and the loading flags.
void add_model_flags(CLI::App& app, std::string& folder, reel::seq2seq::Translator::LoadOptions& options);

/// --no-repeat-ngram, --repetition-penalty and the flags of sampling. Returns those that ask for sampling.
std::vector<CLI::Option*> add_sampling_flags(CLI::App& app, reel::search::Options& search, reel::Stated<bool>& sample,
                                             uint64_t& seed);

/// A flag for an option whose default a pretrained model may replace.
template <class T>
CLI::Option* add_stated(CLI::App& app, const std::string& name, reel::Stated<T>& option, const std::string& help) {
  return app
      .add_option_function<T>(
          name, [&option](T value) { option = value; }, help)
      ->default_str(fmt::format("{}", option.value));
}

/// --threads, and --precision, which sets `precision` unless it is auto.
void add_machine_flags(CLI::App& app, std::optional<reel::Precision>& precision);
CLI::Option* add_precision(CLI::App& app, std::optional<reel::Precision>& precision, const std::string& help);

/// To run a model: with its weights held once, by default as they were saved or in the fastest precision.
reel::seq2seq::Translator load_to_run(const std::string& folder, reel::seq2seq::Translator::LoadOptions options);

/// --NAME and --no-NAME, which set `value`. Without either, it stays empty.
CLI::Option* add_switch(CLI::App& app, const std::string& name, std::optional<bool>& value, const std::string& help);

/// --prefix. An empty prefix counts as given, although newer versions of CLI11 would treat it as absent.
void add_prefix(CLI::App& app, std::optional<std::string>& prefix, const std::string& help);

/// Has --help show a flag as `--hidden N`, with its default after its description.
void use_plain_help(CLI::App& app);

/// Parses the words after the verb. Unlike CLI11 by itself, it reads 064 as 64 and `--prefix=` as an empty prefix, and
/// refuses any other empty value, and a flag in the place of a value.
void parse(CLI::App& app, const std::vector<std::string>& words);

/// Checks that a flag is a number above 0.
CLI::Validator positive();

/// Throws if a file that should hold one side of the pairs is a table with both sides. `wanted` goes into the message.
void check_is_one_side(const std::string& path, const std::vector<std::string>& lines,
                       const std::vector<std::string>& other_side, std::string_view wanted);

/// The exit status by which shells report that a signal ended a program.
constexpr int status_for_signal(int number) { return 128 + number; }

/// Writes to standard output at once. If nobody reads it any more, the program ends quietly.
void write_out(std::string_view text);

/// Writes a line to standard error. If that fails, the work goes on.
void tell(std::string_view line);

}  // namespace command
