#pragma once

#include <cstddef>

// A template comes with a download, so it may be damaged or hostile. These bound its time, memory and stack.
namespace reel::text::jinja {

/// Published templates have a few thousand bytes, and seldom over 20,000.
constexpr size_t max_source_bytes = size_t{256} << 10;

/// So that looking up a name can count as one step.
constexpr size_t max_name_bytes = 128;

/// Of blocks and expressions together, where each `elif` and each operator of a chain is a level. Also of lists.
constexpr int max_depth = 64;

/// Jinja compiles to Python, which takes no more than 20 nested loops.
constexpr int max_loop_depth = 16;

/// The most items that Jinja's sandbox lets `range` have.
constexpr size_t max_range_items = 100'000;

/// A step evaluates one node, or looks at one item. The templates of Llama and Qwen take 100 or fewer for a turn.
constexpr size_t max_steps = 10'000'000;

/// Searching or comparing this much text takes about as long as a step, and counts as one.
constexpr size_t bytes_per_step = 16;

/// Of a string, a list, the conversation or the output. This is some 4 million tokens.
constexpr size_t max_value_bytes = size_t{16} << 20;

/// Of all the values that one rendering makes. The usual templates copy the text of a turn a few times.
constexpr size_t max_total_bytes = size_t{256} << 20;

constexpr size_t max_turns = 100'000;

}  // namespace reel::text::jinja
