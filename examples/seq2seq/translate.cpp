#include <reel/models/seq2seq/translator.h>
#include <reel/models/text/lines.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "command.h"

namespace {

using namespace reel;

struct Flags {
  std::string model;
  Precision precision{};
  seq2seq::TranslateOptions options;
};

/// Whatever has arrived on standard input, so that a parent who writes one line and waits is answered. Empty at the
/// end.
std::string_view read_some(std::vector<char>& buffer) {
  for (;;) {
    const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size >= 0) return {buffer.data(), static_cast<size_t>(size)};
    if (errno != EINTR) throw Error("cannot read standard input: {}", std::generic_category().message(errno));
  }
}

void run(const Flags& flags) {
  const PrecisionGuard guard(flags.precision);
  const seq2seq::Translator translator = seq2seq::Translator::load(flags.model);
  int64_t line = 0;
  const auto answer = [&](const std::vector<std::string>& lines) {
    std::string output;
    for (const seq2seq::Translation& translation : translator.translate(lines, flags.options)) {
      ++line;
      if (translation.cut) fmt::print(stderr, "line {}: cut to its first {} tokens\n", line, seq2seq::max_tokens);
      output.append(translation.text).push_back('\n');
    }
    command::write_out(output);
  };
  text::LineSplitter splitter("standard input");
  std::vector<char> buffer(1 << 17);
  for (std::string_view bytes; !(bytes = read_some(buffer)).empty();) answer(splitter.feed(bytes));
  answer(splitter.finish());
}

}  // namespace

void command::translate(CLI::App& app) {
  const auto flags = std::make_shared<Flags>();
  app.add_option("--model", flags->model, "The folder that train made")->required()->type_name("DIR");
  add_machine_flags(app, flags->precision, true);
  app.option_defaults()->always_capture_default();
  app.add_option("--beam", flags->options.beam, "1 is greedy search")->check(CLI::Range(1, 256));
  app.add_option("--batch", flags->options.batch, "Sentences at a time")->check(CLI::Range(1, 4096));
  app.callback([flags] { run(*flags); });
}
