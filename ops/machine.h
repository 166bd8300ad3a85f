#pragma once

#include <reel/core/precision.h>

#include <string>

namespace reel {

/// bf16 on a CPU where it is faster than f32, which so far means AMD's from Zen 4 on, and otherwise f32.
Precision fastest_precision();

/// What speed depends on, such as "avx512, OpenBLAS SkylakeX, 2 threads". An OpenBLAS that is passed over, for being
/// its serial build or for vectors of another width than the instruction set's, is marked "(unused)".
std::string describe_machine();

}  // namespace reel
