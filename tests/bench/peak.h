#pragma once

namespace bench {

/// GFLOP/s of nothing but f32 multiply-adds, on Reel's threads and instruction set: the best of many short trials.
double peak_gflops();

}  // namespace bench
