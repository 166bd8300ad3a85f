#include <reel/core/cpu/basic.h>
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/geometry.h>
#include <reel/ops/cpu/cumulative.h>

#include <algorithm>
#include <cmath>

namespace reel::kernels {
namespace {

constexpr int64_t widest_strip = 256;

/// Runs `lines(first, step, count)` over strips of the lines along a dimension: `count` neighbours, whose first
/// elements start at `first` and whose next ones lie `step` on.
void each_strip(const Around& at, bool from_the_end, int64_t cost,
                detail::FunctionRef<void(int64_t first, int64_t step, int64_t count)> lines) {
  if (at.size == 0) return;
  const int64_t strips = (at.inner + widest_strip - 1) / widest_strip;
  const int64_t start = from_the_end ? (at.size - 1) * at.inner : 0;
  parallel_for(at.outer * strips, cost * at.size * std::min(at.inner, widest_strip), [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const int64_t outer = strips == 1 ? i : i / strips;
      const int64_t left = (i - outer * strips) * widest_strip;
      lines(outer * at.size * at.inner + start + left, from_the_end ? -at.inner : at.inner,
            std::min(widest_strip, at.inner - left));
    }
  });
}

/// Along each line, total = first(i) and then total = next(total, i), where i is an element's position.
template <class T, class First, class Next>
void scan_lines(const Around& at, bool from_the_end, T* out, First first_of, Next next) {
  using Total = decltype(first_of(0));
  const int64_t size = at.size;
  if (at.inner == 1 && size > 0) {
    return parallel_for(at.outer, 3 * size, [=, step = from_the_end ? -1 : 1](int64_t begin, int64_t end) {
      for (int64_t line = begin; line < end; ++line) {
        const int64_t first = line * size + (from_the_end ? size - 1 : 0);
        Total total = first_of(first);
        out[first] = static_cast<T>(total);
        for (int64_t k = 1; k < size; ++k) {
          total = next(total, first + k * step);
          out[first + k * step] = static_cast<T>(total);
        }
      }
    });
  }
  each_strip(at, from_the_end, 3, [=](int64_t first, int64_t step, int64_t count) {
    std::array<Total, widest_strip> totals;
    for (int64_t j = 0; j < count; ++j) {
      totals[j] = first_of(first + j);
      out[first + j] = static_cast<T>(totals[j]);
    }
    for (int64_t k = 1; k < size; ++k) {
      for (int64_t j = 0; j < count; ++j) {
        totals[j] = next(totals[j], first + k * step + j);
        out[first + k * step + j] = static_cast<T>(totals[j]);
      }
    }
  });
}

/// log(sum of exp), held as a sum in units of the exponential of its greatest term.
struct LogSum {
  double greatest;
  double sum;

  LogSum plus(double x) const {
    if (x == greatest) return {greatest, sum + 1};  // as for two infinities, whose difference is NaN
    if (x < greatest) return {greatest, sum + std::exp(x - greatest)};
    return {x, sum * std::exp(greatest - x) + 1};
  }

  template <class T>
  explicit operator T() const {
    return static_cast<T>(greatest + std::log(sum));
  }
};

}  // namespace

Tensor scan(const Tensor& factors, const Tensor& terms, int64_t dim, bool from_the_end) {
  const Tensor values = dense(terms.defined() ? terms : factors);
  const Tensor scales = factors.defined() && terms.defined() ? dense(factors) : Tensor();
  Tensor y = empty(values.shape(), values.type());
  const Around at(y.shape(), dim);
  const auto run = [&]<class T>() {
    using Total = std::conditional_t<std::is_floating_point_v<T>, double, uint64_t>;  // unsigned wraps around
    const T* in = values.data<T>();
    const auto by_step = [&](auto next) {
      scan_lines(
          at, from_the_end, writable<T>(y), [in](int64_t i) -> Total { return in[i]; }, next);
    };
    if (!terms.defined()) return by_step([in](Total total, int64_t i) { return total * in[i]; });
    if (!factors.defined()) return by_step([in](Total total, int64_t i) { return total + in[i]; });
    by_step([in, by = scales.data<T>()](Total total, int64_t i) { return total * by[i] + in[i]; });
  };
  if (is_floating(y.dtype())) {
    with_float(y.dtype(), run);
  } else {
    run.operator()<int64_t>();
  }
  return y;
}

Tensor log_sum_scan(const Tensor& x, int64_t dim) {
  const Tensor values = dense(x);
  Tensor y = empty(x.shape(), x.type());
  with_float(x.dtype(), [&]<class T>() {
    const T* in = values.data<T>();
    const auto first = [in](int64_t i) { return LogSum{in[i], 1}; };
    const auto next = [in](LogSum total, int64_t i) { return total.plus(in[i]); };
    scan_lines(Around(x.shape(), dim), false, writable<T>(y), first, next);
  });
  return y;
}

}  // namespace reel::kernels
