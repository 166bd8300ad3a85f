#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace reel::text {
namespace jinja {
struct Program;
}

struct Turn {
  std::string role;  ///< "system", "user" or "assistant"
  std::string content;
};

/// Writes a conversation as the text that a chat model was trained on:
///
///     ChatTemplate chat("{% for m in messages %}<{{ m.role }}>{{ m.content }}{{ eos_token }}{% endfor %}",
///                       {{"eos_token", "</s>"}});
///     chat.render({{"user", "Hello"}});  // "<user>Hello</s>"
///
/// The source is in a subset of Jinja. The text is exactly that of transformers' `apply_chat_template` without tools
/// or documents, or else an Error names what Reel lacks. Copies are cheap, and threads may share one.
class ChatTemplate {
 public:
  /// `variables` are the special tokens, such as {"bos_token", "<s>"}. Throws at syntax that Reel lacks.
  explicit ChatTemplate(std::string_view source, std::map<std::string, std::string> variables = {});

  /// `add_generation_prompt` asks for the text that opens the assistant's next turn. What a turn says is never
  /// evaluated. Throws if there are no turns, or if the template rejects them, passes a limit, or comes to a filter,
  /// test or method that Reel lacks.
  std::string render(const std::vector<Turn>& turns, bool add_generation_prompt = true) const;

 private:
  std::shared_ptr<const jinja::Program> program_;
  std::shared_ptr<const std::map<std::string, std::string>> variables_;
};

}  // namespace reel::text
