#pragma once

#include <reel/models/text/internal/jinja/values.h>

// Each of these gives what Jinja gives. It throws where Jinja does, and where Reel lacks the case.
namespace reel::text::jinja {

/// Arithmetic, `~`, a comparison or `in`.
Value apply_operator(std::string_view symbol, const Value& left, const Value& right, Heap& heap);

/// Of a dict, or null.
const Value* value_of_key(const Value& dict, const Value& key);

/// `object[key]` or `object.key`. It is undefined if there is no such member.
Value member_of(const Value& object, const Value& key, Heap& heap);

/// `object[start:stop:step]`, with none for a part that is left out.
Value slice_of(const Value& object, const Value& start, const Value& stop, const Value& step, Heap& heap);

}  // namespace reel::text::jinja
