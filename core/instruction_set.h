#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace reel {

/// The instruction sets that this build has kernels for and this CPU runs, best first: avx512, avx2, sse4, portable...
std::vector<std::string> instruction_sets();

/// The one in use. By default it is the best, unless the environment variable REEL_ISA names another.
std::string instruction_set();

/// Switches the whole process to one of `instruction_sets()`.
void set_instruction_set(std::string_view name);

}  // namespace reel
