#pragma once

#include <reel/core/precision.h>

#include <string>

namespace reel {

/// bf16 on a CPU where it is faster than f32, which so far means AMD's from Zen 4 on, and otherwise f32.
Precision fastest_precision();

/// What speed depends on, such as "avx512, OpenBLAS SkylakeX, 2 threads". OpenBLAS is marked "(unused)" if Reel does
/// not call it: when it is the serial build, or its vector width differs from the instruction set's.
std::string describe_machine();

}  // namespace reel
