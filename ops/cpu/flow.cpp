#include <reel/core/cpu/loops.h>
#include <reel/ops/cpu/flow.h>

#include <algorithm>
#include <cmath>

namespace reel::kernels {
namespace {

double difference(double a, double b) { return a == b || (std::isnan(a) && std::isnan(b)) ? 0 : a - b; }

}  // namespace

void move_along(const Tensor& centre, const Tensor& direction, double step, const Tensor& out) {
  const auto* from = centre.data<double>();
  const auto* along = direction.data<double>();
  parallel_for(out.numel(), 2, [=, to = writable<double>(out)](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) to[i] = from[i] + step * along[i];
  });
}

Flow flow(const Tensor& gradient, const Tensor& below, const Tensor& centre, const Tensor& above) {
  const std::array all{dense(gradient), dense(below), dense(centre), dense(above)};
  const auto* g = all[0].data<double>();
  const auto* low = all[1].data<double>();
  const auto* middle = all[2].data<double>();
  const auto* high = all[3].data<double>();
  constexpr int64_t piece = 4096;
  const int64_t count = gradient.numel();
  std::vector<Flow> pieces((count + piece - 1) / piece);
  parallel_for(std::ssize(pieces), 8 * piece, [&](int64_t begin, int64_t end) {
    for (int64_t p = begin; p < end; ++p) {
      Flow sums;
      for (int64_t i = p * piece; i < std::min((p + 1) * piece, count); ++i) {
        if (g[i] == 0) continue;
        const double change = g[i] * difference(high[i], low[i]);
        const double value = std::isfinite(middle[i]) ? g[i] * middle[i] : 0;
        sums.change += change;
        sums.change_squares += change * change;
        sums.bend += std::abs(g[i] * (difference(high[i], middle[i]) - difference(middle[i], low[i])));
        sums.value_squares += value * value;
      }
      pieces[p] = sums;
    }
  });
  Flow total;
  for (const Flow& sums : pieces) {
    total.change += sums.change;
    total.change_squares += sums.change_squares;
    total.bend += sums.bend;
    total.value_squares += sums.value_squares;
  }
  return total;
}

}  // namespace reel::kernels
