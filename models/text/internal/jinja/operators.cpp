#include <reel/core/error.h>
#include <reel/models/text/internal/jinja/operators.h>
#include <reel/models/text/internal/jinja/strings.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>

namespace reel::text::jinja {
namespace {

/// Whether values of this kind are equal by what they hold. Reel does not compare the others.
bool is_plain_data(const Value& value) {
  return value.kind != Value::Kind::range && value.kind != Value::Kind::name_space &&
         value.kind != Value::Kind::function;
}

bool are_equal(const Value& left, const Value& right, Heap& heap, int depth = 0) {
  if (depth > max_depth) throw Error("lists nest more than {} deep", max_depth);
  if (left.is_number() && right.is_number()) return left.number == right.number;
  if (left.kind != right.kind || left.count != right.count) return false;
  if (!is_plain_data(left)) throw Error("Reel cannot compare {} with another", describe(left));
  if (left.kind == Value::Kind::string) {
    heap.count_reading(std::min(left.text.size(), right.text.size()));
    return left.text == right.text;
  }
  // This serves for dicts too: they are all turns, with the same keys in the same order.
  for (size_t i = 0; i < left.count; ++i) {
    heap.count_steps(1);
    if (!are_equal(left.items()[i], right.items()[i], heap, depth + 1)) return false;
  }
  return true;
}

bool is_within(const Value& part, const Value& whole, Heap& heap) {
  if (whole.kind == Value::Kind::dict) return value_of_key(whole, part) != nullptr;
  if (whole.kind == Value::Kind::string) {
    if (part.kind != Value::Kind::string) throw Error("'in' cannot look for {} in a string", describe(part));
    return find_part(whole.text, part.text, heap) != std::string_view::npos;
  }
  for (const Value& item : iterated(whole)) {
    heap.count_steps(1);
    if (are_equal(part, item, heap)) return true;
  }
  return false;
}

/// Python rounds a quotient down, so a remainder has the sign of the divisor.
Value divided(std::string_view symbol, int64_t left, int64_t right) {
  if (right == 0) throw Error("'{}' divides by 0", symbol);
  if (left == INT64_MIN && right == -1) throw Error("Reel lacks integers of more than 64 bits");
  int64_t quotient = left / right;
  int64_t remainder = left % right;
  if (remainder != 0 && (remainder < 0) != (right < 0)) {
    quotient -= 1;
    remainder += right;
  }
  return integer_value(symbol == "//" ? quotient : remainder);
}

Value apply_to_integers(std::string_view symbol, int64_t left, int64_t right) {
  if (symbol == "<") return boolean_value(left < right);
  if (symbol == "<=") return boolean_value(left <= right);
  if (symbol == ">") return boolean_value(left > right);
  if (symbol == ">=") return boolean_value(left >= right);
  if (symbol == "//" || symbol == "%") return divided(symbol, left, right);
  int64_t result = 0;
  bool overflows = false;
  if (symbol == "+") {
    overflows = __builtin_add_overflow(left, right, &result);
  } else if (symbol == "-") {
    overflows = __builtin_sub_overflow(left, right, &result);
  } else if (symbol == "*") {
    overflows = __builtin_mul_overflow(left, right, &result);
  } else {
    throw Error("Reel lacks the operator '{}'", symbol);
  }
  if (overflows) throw Error("Reel lacks integers of more than 64 bits");
  return integer_value(result);
}

Value added_strings(const Value& left, const Value& right, Heap& heap) {
  std::string text(printed(left, heap));
  append(text, printed(right, heap));
  return heap.string(std::move(text));
}

Value added_lists(const Value& left, const Value& right, Heap& heap) {
  std::vector<Value> items(left.items().begin(), left.items().end());
  for (const Value& item : right.items()) append(items, item);
  return heap.list(std::move(items));
}

/// The public attributes that Python gives a value. Jinja finds these, where any other name is undefined.
std::string_view python_attributes(const Value& object) {
  if (object.kind == Value::Kind::dict) {
    return "clear copy fromkeys get items keys pop popitem setdefault update values";
  }
  if (object.kind == Value::Kind::list) return "append clear copy count extend index insert pop remove reverse sort";
  if (object.kind == Value::Kind::string) {
    return "capitalize casefold center count encode endswith expandtabs find format format_map index isalnum isalpha "
           "isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle isupper join ljust "
           "lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust rpartition rsplit "
           "rstrip split splitlines startswith strip swapcase title translate upper zfill";
  }
  return "";
}

Value member_of_loop(const Value& loop, std::string_view name) {
  const int64_t position = loop.number;
  const int64_t length = std::ssize(loop.items());
  if (name == "first") return boolean_value(position == 0);
  if (name == "last") return boolean_value(position == length - 1);
  if (name == "index") return integer_value(position + 1);
  if (name == "index0") return integer_value(position);
  if (name == "revindex") return integer_value(length - position);
  if (name == "revindex0") return integer_value(length - position - 1);
  if (name == "length") return integer_value(length);
  if (name == "previtem") return position > 0 ? loop.items()[position - 1] : undefined_value(name);
  if (name == "nextitem") return position < length - 1 ? loop.items()[position + 1] : undefined_value(name);
  throw Error("Reel lacks 'loop.{}'", name);
}

Value named_member(const Value& object, const Value& key, Heap& heap) {
  const std::string_view name = key.text;
  if (name.size() > max_name_bytes) throw Error("a name has more than {} bytes", max_name_bytes);
  if (object.kind == Value::Kind::loop) return member_of_loop(object, name);
  if (object.kind == Value::Kind::dict) {
    if (const Value* value = value_of_key(object, key)) return *value;
  }
  const std::string_view attributes = python_attributes(object);
  heap.count_reading(attributes.size());
  const bool is_unknown_kind =
      object.is_number() || object.kind == Value::Kind::range || object.kind == Value::Kind::function;
  if (is_unknown_kind || name.starts_with('_') || is_among(name, attributes)) {
    throw Error("Reel lacks the attribute '{}' of {}", name, describe(object));
  }
  if (object.kind == Value::Kind::name_space && heap.members(object).contains(name)) {
    return heap.members(object).at(name);
  }
  return undefined_value(name);
}

Value numbered_member(const Value& object, int64_t index, Heap& heap) {
  const bool is_string = object.kind == Value::Kind::string;
  const std::u32string characters = is_string ? decoded(object.text, heap) : std::u32string();
  const int64_t length = is_string ? std::ssize(characters) : std::ssize(object.items());
  if (index < -length || index >= length) return undefined_value();
  if (index < 0) index += length;
  return is_string ? heap.string(to_utf8(characters.substr(index, 1))) : object.items()[index];
}

/// The indices that a slice picks.
struct SliceIndices {
  int64_t first;
  int64_t step;
  int64_t count;
};

SliceIndices slice_indices(int64_t length, const Value& start, const Value& stop, const Value& step) {
  for (const Value& part : {start, stop, step}) {
    if (!part.is_number() && part.kind != Value::Kind::none) throw Error("a slice cannot take {}", describe(part));
  }
  // Any step longer than the sequence picks the same, and a short one cannot overflow.
  const int64_t stride = step.is_number() ? std::clamp(step.number, -length - 1, length + 1) : 1;
  if (stride == 0) throw Error("the step of a slice is 0");
  const bool is_forward = stride > 0;
  const int64_t lowest = is_forward ? 0 : -1;
  const int64_t highest = is_forward ? length : length - 1;
  const auto place = [&](const Value& index, int64_t otherwise) {
    if (!index.is_number()) return otherwise;
    return std::clamp(index.number < 0 ? index.number + length : index.number, lowest, highest);
  };
  const int64_t first = place(start, is_forward ? lowest : highest);
  const int64_t end = place(stop, is_forward ? highest : lowest);
  const int64_t distance = is_forward ? end - first : first - end;
  return {first, stride, distance > 0 ? (distance - 1) / std::abs(stride) + 1 : 0};
}

}  // namespace

Value apply_operator(std::string_view symbol, const Value& left, const Value& right, Heap& heap) {
  if (symbol == "==") return boolean_value(are_equal(left, right, heap));
  if (symbol == "!=") return boolean_value(!are_equal(left, right, heap));
  if (symbol == "in") return boolean_value(is_within(left, right, heap));
  if (symbol == "~") return added_strings(left, right, heap);
  if (left.is_number() && right.is_number()) return apply_to_integers(symbol, left.number, right.number);
  if (symbol == "+" && left.kind == right.kind) {
    if (left.kind == Value::Kind::string) return added_strings(left, right, heap);
    if (left.kind == Value::Kind::list) return added_lists(left, right, heap);
  }
  throw Error("Reel cannot apply '{}' to {} and {}", symbol, describe(left), describe(right));
}

const Value* value_of_key(const Value& dict, const Value& key) {
  if (key.kind != Value::Kind::string) throw Error("Reel cannot look up {} in a dict", describe(key));
  for (size_t i = 0; i < dict.count; i += 2) {
    if (dict.items()[i].text == key.text) return &dict.items()[i + 1];
  }
  return nullptr;
}

Value member_of(const Value& object, const Value& key, Heap& heap) {
  if (object.kind == Value::Kind::undefined) throw Error("{} has no members", describe(object));
  if (key.kind == Value::Kind::string) return named_member(object, key, heap);
  if (key.is_number() && (object.kind == Value::Kind::string || object.kind == Value::Kind::list)) {
    return numbered_member(object, key.number, heap);
  }
  throw Error("Reel cannot index {} with {}", describe(object), describe(key));
}

Value slice_of(const Value& object, const Value& start, const Value& stop, const Value& step, Heap& heap) {
  if (object.kind == Value::Kind::string) {
    const std::u32string characters = decoded(object.text, heap);
    const SliceIndices indices = slice_indices(std::ssize(characters), start, stop, step);
    std::u32string picked;
    for (int64_t i = 0; i < indices.count; ++i) picked += characters[indices.first + i * indices.step];
    return heap.string(to_utf8(picked));
  }
  if (object.kind != Value::Kind::list) throw Error("Reel cannot slice {}", describe(object));
  const SliceIndices indices = slice_indices(std::ssize(object.items()), start, stop, step);
  std::vector<Value> picked(indices.count);
  for (int64_t i = 0; i < indices.count; ++i) picked[i] = object.items()[indices.first + i * indices.step];
  return heap.list(std::move(picked));
}

}  // namespace reel::text::jinja
