#include <reel/core/error.h>
#include <reel/models/text/internal/jinja/builtins.h>
#include <reel/models/text/internal/jinja/operators.h>
#include <reel/models/text/internal/jinja/strings.h>
#include <reel/models/text/internal/unicode.h>

#include <array>
#include <ctime>

namespace reel::text::jinja {
namespace {

/// A template's own message may quote a whole turn.
constexpr size_t max_raised_bytes = 500;

/// Whether the arguments fit a `signature`, which has a letter for each: `s` for a string, `i` for an integer and `a`
/// for anything. The last `optional` of them may be left out.
bool fits_signature(const Arguments& arguments, std::string_view signature, size_t optional = 0) {
  const size_t count = arguments.positional.size();
  if (!arguments.named.empty() || count > signature.size() || count + optional < signature.size()) return false;
  for (size_t i = 0; i < count; ++i) {
    if (signature[i] == 's' && arguments.positional[i].kind != Value::Kind::string) return false;
    if (signature[i] == 'i' && !arguments.positional[i].is_number()) return false;
  }
  return true;
}

Value argument_or(const Arguments& arguments, size_t index, const Value& otherwise) {
  return index < arguments.positional.size() ? arguments.positional[index] : otherwise;
}

/// Names what is called with its arguments, since Reel may have it for others.
[[noreturn]] void refuse_call(std::string_view what, std::string_view name, const Value* input,
                              const Arguments& arguments) {
  std::string call = fmt::format("the {} '{}'", what, name);
  if (input != nullptr) call += fmt::format(" on {}", describe(*input));
  if (!arguments.named.empty()) {
    throw Error("Reel lacks {} with the argument '{}'", call, arguments.named.begin()->first);
  }
  if (arguments.positional.empty()) throw Error("Reel lacks {} with no arguments", call);
  if (arguments.positional.size() == 1) throw Error("Reel lacks {} with {}", call, describe(arguments.positional[0]));
  throw Error("Reel lacks {} with these {} arguments", call, arguments.positional.size());
}

Value joined_items(std::span<const Value> items, std::string_view separator, Heap& heap) {
  heap.count_steps(items.size());
  std::string text;
  for (size_t i = 0; i < items.size(); ++i) {
    if (i > 0) append(text, separator);
    append(text, printed(items[i], heap));
  }
  return heap.string(std::move(text));
}

Value replaced_parts(std::string_view text, const Arguments& arguments, Heap& heap) {
  const int64_t most = argument_or(arguments, 2, integer_value(-1)).number;
  return joined_items(split_parts(text, arguments.positional[0].text, most, heap), arguments.positional[1].text, heap);
}

int64_t length_of(const Value& value, Heap& heap) {
  if (value.kind == Value::Kind::string) return std::ssize(decoded(value.text, heap));
  if (value.kind == Value::Kind::dict) return std::ssize(value.items()) / 2;
  return std::ssize(iterated(value));
}

/// The items of which an attribute passes a test, or fails it. The arguments are the attribute, the test and its own.
Value selected_items(const Value& input, const Arguments& arguments, bool wanted, Heap& heap) {
  const Value& attribute = arguments.positional[0];
  heap.count_reading(attribute.text.size());
  // Jinja reads dots and digits there as a path.
  if (attribute.text.find_first_not_of("abcdefghijklmnopqrstuvwxyz_") != std::string_view::npos) {
    throw Error("Reel can select only by an attribute of small letters and underscores");
  }
  Arguments of_test;
  if (arguments.positional.size() > 2) of_test.positional.push_back(arguments.positional[2]);
  std::vector<Value> kept;
  for (const Value& item : iterated(input)) {
    heap.count_steps(arguments.positional.size());
    const Value member = member_of(item, attribute, heap);
    const bool has_test = arguments.positional.size() > 1;
    const bool passes = has_test ? passes_test(arguments.positional[1].text, member, of_test, heap) : is_true(member);
    if (passes == wanted) kept.push_back(item);
  }
  return heap.list(std::move(kept));
}

Value range_of(const Arguments& arguments, Heap& heap) {
  const bool has_start = arguments.positional.size() > 1;
  const int64_t stop = arguments.positional[has_start ? 1 : 0].number;
  const int64_t step = argument_or(arguments, 2, integer_value(1)).number;
  if (step == 0) throw Error("the step of a range is 0");
  std::vector<Value> items;
  int64_t number = has_start ? arguments.positional[0].number : 0;
  while (step > 0 ? number < stop : number > stop) {
    if (items.size() == max_range_items) throw Error("a range has more than {} items", max_range_items);
    items.push_back(integer_value(number));
    if (__builtin_add_overflow(number, step, &number)) break;
  }
  Value range = heap.list(std::move(items));
  range.kind = Value::Kind::range;
  return range;
}

/// One field of strftime, in English as Python has it, whatever locale the program has set.
std::string date_field(std::string_view letter, const std::tm& time) {
  constexpr std::array<std::string_view, 12> months{"January",   "February", "March",    "April",
                                                    "May",       "June",     "July",     "August",
                                                    "September", "October",  "November", "December"};
  constexpr size_t short_month_letters = 3;
  constexpr int first_year = 1900;
  if (letter == "Y") return std::to_string(first_year + time.tm_year);
  if (letter == "B") return std::string(months.at(time.tm_mon));
  if (letter == "b") return std::string(months.at(time.tm_mon).substr(0, short_month_letters));
  if (letter == "m") return fmt::format("{:02}", time.tm_mon + 1);
  if (letter == "d") return fmt::format("{:02}", time.tm_mday);
  if (letter == "H") return fmt::format("{:02}", time.tm_hour);
  if (letter == "M") return fmt::format("{:02}", time.tm_min);
  if (letter == "S") return fmt::format("{:02}", time.tm_sec);
  if (letter == "%") return "%";
  throw Error("Reel lacks '%{}' in strftime_now", letter);
}

Value formatted_now(std::string_view format, Heap& heap) {
  constexpr size_t steps_to_read_clock = 16;
  heap.count_steps(steps_to_read_clock + format.size());
  // Versions of Python differ on what follows one.
  if (format.find('\0') != std::string_view::npos) throw Error("Reel lacks the character 0 in strftime_now");
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  localtime_r(&now, &local);
  std::string text;
  for (size_t at = format.find('%'); at != std::string_view::npos; at = format.find('%')) {
    const std::string_view letter = first_character(format.substr(at + 1));
    append(text, format.substr(0, at));
    append(text, date_field(letter, local));
    format.remove_prefix(at + 1 + letter.size());
  }
  append(text, format);
  return heap.string(std::move(text));
}

}  // namespace

void add_functions(Variables& variables) {
  for (const char* name :
       {"namespace", "range", "raise_exception", "strftime_now", "cycler", "dict", "joiner", "lipsum"}) {
    variables.emplace(name, Value{.kind = Value::Kind::function, .text = name});
  }
}

Value call_function(const Value& function, const Arguments& arguments, Heap& heap) {
  if (function.kind != Value::Kind::function) throw Error("{} cannot be called", describe(function));
  const std::string_view name = function.text;
  if (name == "namespace" && arguments.positional.empty()) {
    const Value name_space = heap.name_space();
    for (const auto& [member, value] : arguments.named) heap.set_member(name_space, member, value);
    return name_space;
  }
  if (name == "range" && fits_signature(arguments, "iii", 2)) return range_of(arguments, heap);
  if (name == "strftime_now" && fits_signature(arguments, "s")) {
    return formatted_now(arguments.positional[0].text, heap);
  }
  if (name == "raise_exception" && fits_signature(arguments, "a")) {
    throw Error("the template says: {}", head(printed(arguments.positional[0], heap), max_raised_bytes));
  }
  refuse_call("function", name, nullptr, arguments);
}

Value call_method(std::string_view name, const Value& object, const Arguments& arguments, Heap& heap) {
  const Value first = argument_or(arguments, 0, none_value);
  if (object.kind == Value::Kind::dict && name == "get" && fits_signature(arguments, "sa", 1)) {
    const Value* value = value_of_key(object, first);
    return value != nullptr ? *value : argument_or(arguments, 1, none_value);
  }
  if (object.kind != Value::Kind::string) refuse_call("method", name, &object, arguments);

  const std::string_view text = object.text;
  if (fits_signature(arguments, "a", 1)) {
    if (name == "strip") return string_value(stripped(text, Ends::both, first, heap));
    if (name == "lstrip") return string_value(stripped(text, Ends::left, first, heap));
    if (name == "rstrip") return string_value(stripped(text, Ends::right, first, heap));
  }
  if (fits_signature(arguments, "s")) {
    heap.count_reading(first.text.size());
    if (name == "startswith") return boolean_value(text.starts_with(first.text));
    if (name == "endswith") return boolean_value(text.ends_with(first.text));
  }
  if (name == "split" && fits_signature(arguments, "si", 1)) {
    return heap.list(split_parts(text, first.text, argument_or(arguments, 1, integer_value(-1)).number, heap));
  }
  if (name == "replace" && fits_signature(arguments, "ssi", 1)) return replaced_parts(text, arguments, heap);
  refuse_call("method", name, &object, arguments);
}

Value apply_filter(std::string_view name, const Value& input, const Arguments& arguments, Heap& heap) {
  if (fits_signature(arguments, "")) {
    if (name == "length" || name == "count") return integer_value(length_of(input, heap));
    if (name == "string") return string_value(printed(input, heap));
    if (name == "list") return heap.list({iterated(input).begin(), iterated(input).end()});
    if (name == "first") return iterated(input).empty() ? undefined_value() : iterated(input).front();
    if (name == "last") return iterated(input).empty() ? undefined_value() : iterated(input).back();
  }
  if (name == "trim" && fits_signature(arguments, "a", 1)) {
    return string_value(stripped(printed(input, heap), Ends::both, argument_or(arguments, 0, none_value), heap));
  }
  if ((name == "default" || name == "d") && fits_signature(arguments, "aa", 2)) {
    const bool replaces_false = is_true(argument_or(arguments, 1, none_value));
    const bool is_missing = replaces_false ? !is_true(input) : input.kind == Value::Kind::undefined;
    return is_missing ? argument_or(arguments, 0, string_value("")) : input;
  }
  if (name == "join" && fits_signature(arguments, "s", 1)) {
    return joined_items(iterated(input), argument_or(arguments, 0, string_value("")).text, heap);
  }
  if (name == "replace" && fits_signature(arguments, "ssi", 1)) {
    return replaced_parts(printed(input, heap), arguments, heap);
  }
  if ((name == "selectattr" || name == "rejectattr") && fits_signature(arguments, "ssa", 2)) {
    return selected_items(input, arguments, name == "selectattr", heap);
  }
  refuse_call("filter", name, &input, arguments);
}

bool passes_test(std::string_view name, const Value& input, const Arguments& arguments, Heap& heap) {
  const Value::Kind kind = input.kind;
  if (fits_signature(arguments, "")) {
    if (name == "defined") return kind != Value::Kind::undefined;
    if (name == "undefined") return kind == Value::Kind::undefined;
    if (name == "none") return kind == Value::Kind::none;
    if (name == "boolean") return kind == Value::Kind::boolean;
    if (name == "true") return kind == Value::Kind::boolean && is_true(input);
    if (name == "false") return kind == Value::Kind::boolean && !is_true(input);
    if (name == "integer") return kind == Value::Kind::integer;
    if (name == "number") return input.is_number();
    if (name == "string") return kind == Value::Kind::string;
    if (name == "mapping") return kind == Value::Kind::dict;
    // Jinja asks only for a length and items, which a dict and an undefined value have too.
    if (name == "iterable" || name == "sequence") {
      return kind == Value::Kind::undefined || kind == Value::Kind::string || kind == Value::Kind::list ||
             kind == Value::Kind::dict || kind == Value::Kind::range;
    }
  }
  if (fits_signature(arguments, "a")) {
    const Value& other = arguments.positional[0];
    if (name == "equalto" || name == "eq" || name == "==") return is_true(apply_operator("==", input, other, heap));
    if (name == "ne" || name == "!=") return is_true(apply_operator("!=", input, other, heap));
    if (name == "in") return is_true(apply_operator("in", input, other, heap));
  }
  refuse_call("test", head(name, max_name_bytes), &input, arguments);
}

}  // namespace reel::text::jinja
