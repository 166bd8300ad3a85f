#include <reel/models/seq2seq/chat.h>
#include <reel/models/text/unicode.h>

#include "tiny_generators.h"

namespace {

using seq2seq::Chat;
using seq2seq::Translator;

/// A conversation as the made-up template writes it.
std::string written_out(const std::vector<text::Turn>& turns) {
  std::string text;
  for (const text::Turn& turn : turns) text += fmt::format("<s>{} {}</s>", turn.role[0], turn.content);
  return text + "<s>a ";
}

}  // namespace

TEST_CASE("a chat answers as a fresh reading of the whole conversation does and reads only what is new") {
  const Scratch scratch;
  const std::string folder = tiny_generator(scratch, "qwen3");
  const auto translator = Translator::load(folder);
  edit_file(folder + "/tokenizer_config.json", "chat_template", "unused");
  const auto continuer = Translator::load(folder);
  CHECK_THROWS_WITH(Chat(continuer), Says("no chat template"));

  Chat chat(translator, {.system = "be", .max_length = 4});
  int64_t dropped = 0;
  for (const std::string turn : {"hi", "café", "why", "so", "and", "then", "what", "now", "well", "yes"}) {
    std::string streamed;
    int64_t told = 0;
    const auto show = [&](std::string_view piece) {
      CHECK(text::is_utf8(piece));
      streamed += piece;
      return true;
    };
    const bool is_first = chat.turns().size() == 1;
    const seq2seq::Answer answer = chat.reply(turn, {show, [&](int64_t turns) { told = turns; }});
    const std::string prompt = written_out({chat.turns().begin(), chat.turns().end() - 1});
    CHECK(answer.text == continuer.translate({prompt}, {.max_length = 4})[0].text);
    CHECK(streamed == answer.text);
    CHECK(told == answer.dropped_turns);
    CHECK(chat.turns()[0].content == "be");
    // The new turn has 8 tokens around its text, and the last answer may have to be read again.
    if (!is_first && told == 0) CHECK(answer.read_tokens <= std::ssize(turn) + 8 + 4);
    dropped += answer.dropped_turns;
  }
  CHECK(dropped > 0);
  CHECK(std::ssize(chat.turns()) == 1 + 2 * (10 - dropped));
}

TEST_CASE("a chat goes on after a turn that fails or an answer that is stopped") {
  const Scratch scratch;
  const auto translator = Translator::load(tiny_generator(scratch, "llama"));
  Chat plain(translator, {.max_length = 6});
  const std::string first = plain.reply("hi").text;

  Chat chat(translator, {.max_length = 6});
  CHECK_THROWS_WITH(chat.reply(std::string(96, 'a')), Says("context holds 96"));
  CHECK_THROWS_WITH(chat.reply("\xFF"), Says("UTF-8"));
  CHECK_THROWS_WITH(chat.reply("hi", {[](std::string_view) -> bool { throw Error("from the callback"); }}),
                    Says("from the callback"));
  CHECK(chat.turns().empty());
  const seq2seq::Answer stopped = chat.reply("hi", {[](std::string_view) { return false; }});
  CHECK(stopped.cut);
  CHECK(first.starts_with(stopped.text));
  CHECK(stopped.text.size() < first.size());
}

TEST_CASE("a chat keeps room for its answers within the length of the generation settings") {
  const Scratch scratch;
  const std::string folder = tiny_generator(scratch, "llama3");
  write_file(folder + "/generation_config.json", R"({"max_length": 40, "min_new_tokens": 40})");
  const auto translator = Translator::load(folder);
  Chat chat(translator);
  for (int turn = 0; turn < 4; ++turn) CHECK(chat.reply("hi").text.size() >= 8);
}
