#include <reel/ops/internal/linear_map.h>
#include <reel/ops/internal/resampled.h>

#include <memory>
#include <numeric>

namespace reel {
namespace {

using kernels::Resampling;

Resampling adjoint_of(const Resampling& map) {
  Resampling adjoint{map.results(), std::vector<int64_t>(map.sources), map.terms};
  for (const Resampling::Term& term : map.terms) ++adjoint.ends[term.source];
  std::exclusive_scan(adjoint.ends.begin(), adjoint.ends.end(), adjoint.ends.begin(), int64_t{0});
  for (int64_t result = 0, i = 0; result < map.results(); ++result) {
    for (; i < map.ends[result]; ++i) {
      adjoint.terms[adjoint.ends[map.terms[i].source]++] = {result, map.terms[i].weight};
    }
  }
  return adjoint;
}

}  // namespace

Tensor resampled(const char* op, const Tensor& images, int64_t dim, Resampling map) {
  const auto shared = std::make_shared<const Resampling>(std::move(map));
  const auto forward = [=](const Tensor& x) { return kernels::resample(*shared, x, dim); };
  const auto adjoint = [=](const Tensor& g) { return kernels::resample(adjoint_of(*shared), g, dim); };
  return linear_map(op, images, forward, adjoint);
}

}  // namespace reel
