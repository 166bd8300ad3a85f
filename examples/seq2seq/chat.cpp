#include <reel/models/seq2seq/chat.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/unicode.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>

#include "verbs.h"

namespace {

using namespace reel;

struct ChatFlags {
  std::string model;
  seq2seq::Translator::LoadOptions loading;
  seq2seq::ChatOptions options;
};

std::atomic<bool> is_interrupted = false;

/// While it lives, the first Ctrl-C stops an answer, and not the program.
class Interruptible {
 public:
  Interruptible() {
    is_interrupted = false;
    before_ = std::signal(SIGINT, [](int) {
      is_interrupted = true;
      static_cast<void>(std::signal(SIGINT, SIG_DFL));
    });
  }
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible() { static_cast<void>(std::signal(SIGINT, before_)); }

 private:
  void (*before_)(int);
};

/// A line that ends in a backslash goes on in the next. False at the end of the input.
bool read_turn(text::LineReader& reader, bool is_prompt, std::string& turn) {
  turn.clear();
  for (std::string line;;) {
    if (is_prompt) static_cast<void>(std::fputs(turn.empty() ? "> " : "  ", stderr));
    if (!reader.next_unchecked(line)) return !turn.empty();
    turn += line;
    if (!line.ends_with('\\') || turn.size() > seq2seq::max_split_bytes) return true;
    turn.back() = '\n';
  }
}

void answer(seq2seq::Chat& chat, const std::string& turn, bool is_prompt) {
  std::optional<Interruptible> interruptible;
  if (is_prompt) interruptible.emplace();
  const auto show = [](std::string_view text) {
    command::write_out(text);
    return !is_interrupted;
  };
  const auto tell_of_dropped = [](int64_t turns) {
    command::tell(fmt::format("chat: dropped the oldest {} to fit the model's context",
                              turns == 1 ? "turn and its answer" : fmt::format("{} turns and their answers", turns)));
  };
  const bool is_cut = chat.reply(turn, {show, tell_of_dropped}).cut;
  command::write_out("\n");
  if (is_cut && !is_interrupted) command::tell("chat: the answer was stopped at its greatest length, before its end");
}

void run_chat(const ChatFlags& flags) {
  const seq2seq::Translator translator = command::load_to_run(flags.model, flags.loading);
  const PrecisionGuard guard(translator.encoding().value());
  seq2seq::Chat chat(translator, flags.options);
  const bool is_prompt = isatty(STDIN_FILENO) != 0;
  if (is_prompt) {
    command::tell("Type a line, and press Enter; end it with \\ to go on. Ctrl-C stops an answer, and Ctrl-D ends.");
  }
  text::LineReader reader("-", seq2seq::max_split_bytes);
  int64_t failures = 0;
  for (std::string turn; read_turn(reader, is_prompt, turn);) {
    if (text::is_utf8(turn) && text::trim(turn).empty()) continue;
    try {
      answer(chat, turn, is_prompt);
    } catch (const Error& error) {
      command::tell(fmt::format("chat: line {} failed: {}", reader.line_number(), error.what()));
      ++failures;
    }
  }
  if (is_prompt) command::tell("");
  if (failures > 0 && !is_prompt) throw Error("{} of the turns failed", failures);
}

}  // namespace

void command::chat(CLI::App& app, const Families& families) {
  const auto flags = std::make_shared<ChatFlags>();
  flags->loading.families = families;
  seq2seq::ChatOptions& options = flags->options;
  add_model_flags(app, flags->model, flags->loading);
  app.add_option_function<std::string>(
      "--system", [&options](const std::string& text) { options.system = text; },
      "The system turn; by default what the model's template has");
  add_machine_flags(app, flags->loading.encoding);

  app.option_defaults()->group("Search; the model's generation settings replace these defaults");
  app.add_option("--max-length", options.max_length, "Of an answer, in tokens; 0 lets it run to its end")
      ->check(CLI::NonNegativeNumber);
  auto* greedy = app.add_flag_callback(
      "--greedy", [&options] { options.sample = false; }, "Always take the likeliest token");
  for (CLI::Option* flag : add_sampling_flags(app, options.search, options.sample, options.seed)) {
    flag->excludes(greedy);
  }
  app.callback([flags] { run_chat(*flags); });
}
