#include <reel/core/error.h>
#include <reel/models/text/chat_template.h>
#include <reel/models/text/internal/jinja/evaluation.h>
#include <reel/models/text/unicode.h>

namespace reel::text {
namespace {

/// A list with a dict for each turn. Its strings are views of `turns`.
jinja::Value chat_messages(const std::vector<Turn>& turns, jinja::Heap& heap) {
  if (turns.empty()) throw Error("chat template: the conversation has no turns");
  if (turns.size() > jinja::max_turns) {
    throw Error("chat template: the conversation has {} turns, and the limit is {}", turns.size(), jinja::max_turns);
  }
  std::vector<jinja::Value> messages;
  size_t bytes = 0;
  for (const Turn& turn : turns) {
    bytes += turn.role.size() + turn.content.size();
    if (bytes > jinja::max_value_bytes) {
      throw Error("chat template: the conversation has more than {} bytes", jinja::max_value_bytes);
    }
    if (!is_utf8(turn.role) || !is_utf8(turn.content)) {
      throw Error("chat template: turn {} is not UTF-8", messages.size() + 1);
    }
    messages.push_back(heap.dict({jinja::string_value("role"), jinja::string_value(turn.role),
                                  jinja::string_value("content"), jinja::string_value(turn.content)}));
  }
  return heap.list(std::move(messages));
}

}  // namespace

ChatTemplate::ChatTemplate(std::string_view source, std::map<std::string, std::string> variables)
    : program_(std::make_shared<const jinja::Program>(jinja::parse(source))),
      variables_(std::make_shared<const std::map<std::string, std::string>>(std::move(variables))) {
  for (const auto& [name, text] : *variables_) {
    if (!is_utf8(text)) throw Error("chat template: the variable '{}' is not UTF-8", name);
  }
}

std::string ChatTemplate::render(const std::vector<Turn>& turns, bool add_generation_prompt) const {
  jinja::Heap heap;
  jinja::Variables given;
  for (const auto& [name, text] : *variables_) given[name] = jinja::string_value(text);
  given["messages"] = chat_messages(turns, heap);
  given["add_generation_prompt"] = jinja::boolean_value(add_generation_prompt);
  // transformers passes these two even when there are none, so they are defined.
  given["tools"] = jinja::none_value;
  given["documents"] = jinja::none_value;
  return jinja::render(*program_, std::move(given), heap);
}

}  // namespace reel::text
