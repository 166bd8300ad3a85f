// reel-seq2seq: trains, runs, scores and exports models of text. The work is done by reel::models.
#include <fcntl.h>
#include <reel/command.h>
#include <reel/core/error.h>
#include <reel/ops/machine.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <system_error>

#include "verbs.h"

namespace {

// Exit statuses.
constexpr int failure = 1;
constexpr int misuse = 2;

struct Verb {
  const char* name;
  const char* summary;
  void (*declare)(CLI::App&, const command::Families&);
};

constexpr std::array verbs{
    Verb{"train", "Train a model on pairs of lines", command::train},
    Verb{"translate", "Translate standard input, line by line", command::translate},
    Verb{"chat", "Talk with a language model", command::chat},
    Verb{"score", "Score standard input against references", command::score},
    Verb{"export", "Write a model for transformers or PEFT, or in fewer bits", command::export_model},
};

/// If a standard stream is closed, the next file to be opened would take its descriptor, and get what was meant for the
/// stream. So /dev/null takes it first, opened in the wrong direction so that using the stream still fails.
void occupy_closed_streams() {
  for (int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

int run_verb(const std::string& program, const Verb& verb, int argc, char** argv, const command::Families& families) {
  CLI::App app(verb.summary, fmt::format("{} {}", program, verb.name));
  try {
    command::use_plain_help(app);
    verb.declare(app, families);
    command::parse(app, {argv + 1, argv + argc});
    return 0;
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::RuntimeError& status) {
    return status.get_exit_code();
  } catch (const CLI::Error& error) {
    // A misspelt flag is the cause, and the required one that it was meant for only the effect.
    const std::string cause = app.remaining_size() > 0 ? CLI::ExtrasError(app.remaining()).what() : error.what();
    command::tell(fmt::format("{}: {}; see {} --help", verb.name, cause, app.get_name()));
    return misuse;
  } catch (const std::exception& error) {
    command::tell(fmt::format("{}: {}", verb.name, error.what()));
    return failure;
  }
}

}  // namespace

void command::tell(std::string_view line) { static_cast<void>(std::fputs(fmt::format("{}\n", line).c_str(), stderr)); }

void command::write_out(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) return;
  if (errno == EPIPE) std::_Exit(status_for_signal(SIGPIPE));
  throw reel::Error("cannot write to standard output: {}", std::generic_category().message(errno));
}

int reel::seq2seq::run_command(int argc, char** argv, const Families& families) try {
  const std::string program = families.empty() ? "reel-seq2seq" : argv[0];
  occupy_closed_streams();
  // A closed pipe or a limit on file sizes must come as an error of that write, and not end the work unsaved.
  for (int number : {SIGPIPE, SIGXFSZ}) static_cast<void>(std::signal(number, SIG_IGN));
  const std::string_view word = argc > 1 ? argv[1] : "";
  if (const auto* verb = std::ranges::find(verbs, word, &Verb::name); verb != verbs.end()) {
    return run_verb(program, *verb, argc - 1, argv + 1, families);
  }
  if (word == "--version") {
    fmt::print("reel-seq2seq {} ({})\n", REEL_VERSION, reel::describe_machine());
  } else if (word == "--help" || word == "-h") {
    fmt::print("Usage: {} VERB [OPTIONS]\n\n", program);
    for (const Verb& verb : verbs) fmt::print("  {:11}{}\n", verb.name, verb.summary);
    fmt::print("\n{} VERB --help lists a verb's options.\n", program);
  } else {
    command::tell(fmt::format("{0}: the first word must be train, translate, chat, score or export{1}; see {0} --help",
                              program, word.empty() ? "" : fmt::format(", not '{}'", word)));
    return misuse;
  }
  return 0;
} catch (const std::exception& error) {
  command::tell(fmt::format("reel-seq2seq: {}", error.what()));
  return failure;
}
