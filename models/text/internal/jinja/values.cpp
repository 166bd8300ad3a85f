#include <reel/core/error.h>
#include <reel/models/text/internal/jinja/values.h>
#include <reel/models/text/internal/unicode.h>

namespace reel::text::jinja {
namespace {

/// About what a container's node and the allocator add to a value, so that many small ones count too.
constexpr size_t bookkeeping_bytes = 96;

void check_value_bytes(size_t bytes) {
  if (bytes > max_value_bytes) throw Error("a string, a list or the output has more than {} bytes", max_value_bytes);
}

}  // namespace

Value Heap::string(std::string text) {
  check_value_bytes(text.size());
  text.shrink_to_fit();
  count_memory(text.size());
  return string_value(strings_.emplace_front(std::move(text)));
}

Value Heap::list(std::vector<Value> items) {
  check_value_bytes(items.size() * sizeof(Value));
  items.shrink_to_fit();
  count_memory(items.size() * sizeof(Value));
  const std::vector<Value>& kept = lists_.emplace_front(std::move(items));
  return {.kind = Value::Kind::list, .first = kept.data(), .count = kept.size()};
}

Value Heap::dict(std::vector<Value> keys_and_values) {
  Value value = list(std::move(keys_and_values));
  value.kind = Value::Kind::dict;
  return value;
}

Value Heap::name_space() {
  count_memory(sizeof(Variables));
  namespaces_.emplace_back();
  return {.kind = Value::Kind::name_space, .number = std::ssize(namespaces_) - 1};
}

void Heap::set_member(const Value& name_space, std::string_view name, const Value& value) {
  if (name_space.kind != Value::Kind::name_space) {
    throw Error("only a namespace can have '{}' set, and this is {}", name, describe(name_space));
  }
  const bool is_new = namespaces_[name_space.number].insert_or_assign(name, value).second;
  if (is_new) count_memory(sizeof(Value));
}

void Heap::count_reading(size_t bytes) {
  work_ += bytes;
  if (work_ > max_steps * bytes_per_step) throw Error("rendering takes more than {} steps", max_steps);
}

void Heap::count_memory(size_t bytes) {
  memory_ += bytes + bookkeeping_bytes;
  if (memory_ > max_total_bytes) throw Error("the values together have more than {} bytes", max_total_bytes);
}

void append(std::string& text, std::string_view more) {
  check_value_bytes(text.size() + more.size());
  text += more;
}

void append(std::vector<Value>& items, const Value& item) {
  check_value_bytes((items.size() + 1) * sizeof(Value));
  items.push_back(item);
}

std::string describe(const Value& value) {
  switch (value.kind) {
    case Value::Kind::undefined:
      if (value.text.empty()) return "an undefined value";
      return fmt::format("the undefined '{}'", head(value.text, max_name_bytes));
    case Value::Kind::none:
      return "none";
    case Value::Kind::boolean:
      return "a boolean";
    case Value::Kind::integer:
      return "an integer";
    case Value::Kind::string:
      return "a string";
    case Value::Kind::list:
      return "a list";
    case Value::Kind::dict:
      return "a dict";
    case Value::Kind::range:
      return "a range";
    case Value::Kind::name_space:
      return "a namespace";
    case Value::Kind::loop:
      return "'loop'";
    case Value::Kind::function:
      break;
  }
  return fmt::format("the function '{}'", value.text);
}

bool is_true(const Value& value) {
  if (value.kind == Value::Kind::name_space || value.kind == Value::Kind::function) return true;
  if (value.kind == Value::Kind::string) return !value.text.empty();
  if (value.is_number()) return value.number != 0;
  return value.count > 0;
}

std::string_view printed(const Value& value, Heap& heap) {
  if (value.kind == Value::Kind::string) return value.text;
  if (value.kind == Value::Kind::undefined) return "";
  if (value.kind == Value::Kind::none) return "None";
  if (value.kind == Value::Kind::boolean) return is_true(value) ? "True" : "False";
  if (value.kind == Value::Kind::integer) return heap.string(std::to_string(value.number)).text;
  throw Error("Reel cannot write {} as text", describe(value));
}

std::span<const Value> iterated(const Value& value) {
  if (value.kind == Value::Kind::undefined) return {};
  if (value.kind == Value::Kind::list || value.kind == Value::Kind::range) return value.items();
  throw Error("Reel cannot go over the items of {}", describe(value));
}

}  // namespace reel::text::jinja
