// reel-seq2seq: trains, runs and scores the attention seq2seq. The work is done by reel::models.
#include <reel/core/error.h>
#include <reel/core/threads.h>
#include <reel/ops/machine.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <map>
#include <system_error>

#include "command.h"

namespace {

struct Verb {
  const char* name;
  const char* summary;
  void (*declare)(CLI::App&);
};

constexpr std::array verbs{
    Verb{"train", "Train a model on pairs of lines", command::train},
    Verb{"translate", "Translate standard input, line by line", command::translate},
    Verb{"score", "Score standard input against references", command::score},
};

constexpr int failure = 1, misuse = 2;

int run(const Verb& verb, int argc, char** argv) {
  CLI::App app(verb.summary, fmt::format("reel-seq2seq {}", verb.name));
  try {
    verb.declare(app);
    app.parse(argc, argv);
    return 0;
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::RuntimeError& status) {
    return status.get_exit_code();
  } catch (const CLI::Error& error) {
    // A misspelt flag is the cause, and the required one that it was meant for only the effect.
    const std::string cause = app.remaining_size() > 0 ? CLI::ExtrasError(app.remaining()).what() : error.what();
    fmt::print(stderr, "{}: {}; see {} --help\n", verb.name, cause, app.get_name());
    return misuse;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}: {}\n", verb.name, error.what());
    return failure;
  }
}

}  // namespace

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

void command::write_out(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) std::_Exit(128 + SIGPIPE);
  throw reel::Error("cannot write to standard output: {}", std::generic_category().message(errno));
}

int main(int argc, char** argv) try {
  const std::string_view word = argc > 1 ? argv[1] : "";
  if (const auto* verb = std::ranges::find(verbs, word, &Verb::name); verb != verbs.end()) {
    return run(*verb, argc - 1, argv + 1);
  }
  if (word == "--version") {
    fmt::print("reel-seq2seq {} ({})\n", REEL_VERSION, reel::describe_machine());
  } else if (word == "--help" || word == "-h") {
    fmt::print("Usage: reel-seq2seq VERB [OPTIONS]\n\n");
    for (const Verb& verb : verbs) fmt::print("  {:11}{}\n", verb.name, verb.summary);
    fmt::print("\nreel-seq2seq VERB --help lists a verb's options.\n");
  } else {
    fmt::print(stderr, "reel-seq2seq: the first word must be train, translate or score{}; see reel-seq2seq --help\n",
               word.empty() ? "" : fmt::format(", not '{}'", word));
    return misuse;
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "reel-seq2seq: {}\n", error.what());
  return failure;
}
