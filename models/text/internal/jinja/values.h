#pragma once

#include <reel/models/text/internal/jinja/limits.h>

#include <cstdint>
#include <forward_list>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace reel::text::jinja {

/// A Python value. It owns nothing, but views the template, the conversation or the Heap. So copies and substrings
/// cost nothing, and a namespace that holds itself cannot leak.
struct Value {
  enum class Kind { undefined, none, boolean, integer, string, list, dict, range, name_space, loop, function };

  Kind kind = Kind::undefined;
  int64_t number = 0;            ///< a boolean, an integer, a namespace's place in the Heap, or a loop's position
  std::string_view text{};       ///< a string in UTF-8, or the name of a function or of what is undefined
  const Value* first = nullptr;  ///< the items of a list, range or loop; of a dict, each key and then its value
  size_t count = 0;

  std::span<const Value> items() const { return {first, count}; }

  /// Python's booleans are integers too.
  bool is_number() const { return kind == Kind::integer || kind == Kind::boolean; }
};

using Variables = std::map<std::string_view, Value>;

constexpr Value none_value{.kind = Value::Kind::none};
inline Value undefined_value(std::string_view name = "") { return {.text = name}; }
inline Value boolean_value(bool truth) { return {.kind = Value::Kind::boolean, .number = truth ? 1 : 0}; }
inline Value integer_value(int64_t number) { return {.kind = Value::Kind::integer, .number = number}; }
inline Value string_value(std::string_view text) { return {.kind = Value::Kind::string, .text = text}; }

/// Owns all that one rendering makes until it ends, and counts its bytes and its steps against the limits.
class Heap {
 public:
  Value string(std::string text);
  Value list(std::vector<Value> items);
  Value dict(std::vector<Value> keys_and_values);
  Value name_space();

  void set_member(const Value& name_space, std::string_view name, const Value& value);
  const Variables& members(const Value& name_space) const { return namespaces_[name_space.number]; }

  void count_steps(size_t steps) { count_reading(steps * bytes_per_step); }
  void count_reading(size_t bytes);

 private:
  void count_memory(size_t bytes);

  std::forward_list<std::string> strings_;
  std::forward_list<std::vector<Value>> lists_;
  std::vector<Variables> namespaces_;
  size_t memory_ = 0;
  size_t work_ = 0;  ///< in bytes read, with `bytes_per_step` for a step
};

/// These throw before the result would pass the limit of one value.
void append(std::string& text, std::string_view more);
void append(std::vector<Value>& items, const Value& item);

/// For messages: "a list".
std::string describe(const Value& value);

/// As `if` takes it.
bool is_true(const Value& value);

/// As `{{ }}` writes it.
std::string_view printed(const Value& value, Heap& heap);

/// What a loop goes over.
std::span<const Value> iterated(const Value& value);

}  // namespace reel::text::jinja
