#pragma once

#include <reel/models/text/internal/jinja/values.h>

// The filters, tests, methods and functions that Reel has. Any other is refused by its name.
namespace reel::text::jinja {

struct Arguments {
  std::vector<Value> positional;
  Variables named;  ///< only `namespace` takes these
};

/// Adds all the functions that transformers offers, so that `is defined` holds even for those that Reel lacks.
void add_functions(Variables& variables);

Value call_function(const Value& function, const Arguments& arguments, Heap& heap);
Value call_method(std::string_view name, const Value& object, const Arguments& arguments, Heap& heap);
Value apply_filter(std::string_view name, const Value& input, const Arguments& arguments, Heap& heap);
bool passes_test(std::string_view name, const Value& input, const Arguments& arguments, Heap& heap);

}  // namespace reel::text::jinja
