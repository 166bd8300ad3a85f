#pragma once

#include <reel/core/dtype.h>

#include <vector>

// The inner loops of depthwise.h. They take as many planes at once as a vector has lanes, and interleave them within a
// border of zeros. Each position is then one vector, so any stride or width runs alike, with no shuffle.
namespace reel::kernels {

/// A weighted sum of nearby positions, for each position of a result.
struct Stencil {
  struct Tap {
    int64_t offset;  ///< in the bordered plane
    int64_t weight;  ///< its number within the filter
  };

  /// Along one dimension, result position p has the taps of phase p % phases, from position p / phases * step on.
  struct Side {
    int64_t source, border, bordered;  ///< the source's size, the zeros before it, and the size with all the zeros
    int64_t result, phases, step;
  };

  Side down, across;
  int64_t filter_size;
  std::vector<std::vector<Tap>> taps;  ///< for each pair of phases

  int64_t source_size() const { return down.source * across.source; }
  int64_t result_size() const { return down.result * across.result; }
};

/// Contiguous planes [count, height, width]. Plane i is of channel i % channels.
struct StencilPlanes {
  DType dtype;
  int64_t count, channels;
  const void* source;
};

/// filters [channels, filter_size]; bias [channels], or null
void apply_stencil(const Stencil& stencil, const StencilPlanes& planes, const void* filters, const void* bias,
                   void* results);

/// For a stencil of one phase: each plane's own gradient of its filter [count, filter_size], under that of the results.
void correlate_stencil(const Stencil& stencil, const StencilPlanes& planes, const void* upstream, void* filters);

}  // namespace reel::kernels
