// Each pass over the tensor either sums its cells or maps them linearly. The arithmetic between passes is on the cells.
#include <reel/core/cpu/loops.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/cpu/cells.h>
#include <reel/ops/cpu/channel_norm.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace reel::kernels {
namespace {

using Doubles = std::vector<double>;

/// Cuts x [batch, channels, positions] into cells, each of one channel. A cell is the positions of one example. Where
/// those are too few to fill vectors, it is one position of a band of examples. A set is what shares its moments.
class CellLayout {
 public:
  CellLayout(ChannelNorm norm, const Tensor& x)
      : groups_(norm.groups),
        batch_(x.size(0)),
        channels_(x.size(1)),
        positions_(x.size(2)),
        by_columns_(groups_ == ChannelNorm::over_batch && positions_ < fewest_positions) {}

  int64_t cells() const { return by_columns_ ? bands() * channels_ * positions_ : batch_ * channels_; }
  int64_t sets() const { return groups_ == ChannelNorm::over_batch ? channels_ : batch_ * groups_; }
  double set_size() const { return static_cast<double>(batch_ * channels_ * positions_) / static_cast<double>(sets()); }

  /// Calls `visit(cell, channel, set)` for each cell, in order.
  template <class Visit>
  void each_cell(const Visit& visit) const {
    const int64_t repeats = by_columns_ ? positions_ : 1;
    const int64_t members = groups_ == ChannelNorm::over_batch ? 1 : channels_ / groups_;
    int64_t cell = 0;
    for (int64_t outer = 0; outer < (by_columns_ ? bands() : batch_); ++outer) {
      int64_t set = outer * groups_;
      for (int64_t first = 0; first < channels_; first += members) {
        for (int64_t channel = first; channel < first + members; ++channel) {
          for (const int64_t end = cell + repeats; cell < end; ++cell) visit(cell, channel, set);
        }
        ++set;
      }
    }
  }

  /// Calls `body(cells, the number of the first, their offset in bytes)` across the threads. `g` may be undefined.
  void each_part(const Tensor& x, const Tensor& g,
                 detail::FunctionRef<void(const Cells&, int64_t, int64_t)> body) const {
    const auto run = [&](int64_t cell, int64_t first, int64_t rows, int64_t columns, int64_t stride) {
      const int64_t offset = first * element_size(x.dtype());
      const std::byte* upstream = g.defined() ? detail::Access::bytes(g) + offset : nullptr;
      body({x.dtype(), by_columns_, rows, columns, stride, detail::Access::bytes(x) + offset, upstream}, cell, offset);
    };
    if (!by_columns_) {
      return parallel_for(cells(), 2 * positions_ + 16, [&](int64_t begin, int64_t end) {
        run(begin, begin * positions_, end - begin, positions_, positions_);
      });
    }
    const int64_t width = channels_ * positions_;
    const int64_t strips = (width + strip - 1) / strip;
    parallel_for(bands() * strips, 2 * std::min(batch_, band) * std::min(width, strip),
                 [&](int64_t begin, int64_t end) {
                   for (int64_t i = begin; i < end; ++i) {
                     const int64_t top = i / strips * band;
                     const int64_t left = i % strips * strip;
                     const int64_t rows = std::min(band, batch_ - top);
                     run(i / strips * width + left, top * width + left, rows, std::min(strip, width - left), width);
                   }
                 });
  }

  /// The position of a set's first element.
  int64_t start_of(int64_t set) const {
    return set * positions_ * (groups_ == ChannelNorm::over_batch ? 1 : channels_ / groups_);
  }

 private:
  static constexpr int64_t fewest_positions = 24;
  static constexpr int64_t band = 512;  // examples
  static constexpr int64_t strip = Cells::most_column_cells;

  int64_t bands() const { return (batch_ + band - 1) / band; }

  int64_t groups_, batch_, channels_, positions_;
  bool by_columns_;
};

/// The results of `sum_cells`, about a pivot for each set.
struct SumsOfCells {
  Doubles sums, products;

  SumsOfCells(const CellLayout& layout, const Tensor& x, const Tensor& g, const Doubles& set_pivots)
      : sums(layout.cells()), products(layout.cells()) {
    Doubles pivots(layout.cells());
    layout.each_cell([&](int64_t cell, int64_t, int64_t set) { pivots[cell] = set_pivots[set]; });
    layout.each_part(x, g, [&](const Cells& cells, int64_t first, int64_t) {
      sum_cells(cells, &pivots[first], &sums[first], &products[first]);
    });
  }
};

/// The three coefficients of each cell: for `combine_cells` if there is a g, or else for `scale_cells`, with c the
/// centre.
struct LinearMap {
  Doubles a, b, c;

  explicit LinearMap(const CellLayout& layout) : a(layout.cells()), b(layout.cells()), c(layout.cells()) {}

  Tensor operator()(const CellLayout& layout, const Tensor& x, const Tensor& g = {}) const {
    Tensor y = empty(x.shape(), x.type());
    std::byte* out = detail::Access::mutable_bytes(y);
    layout.each_part(x, g, [&](const Cells& cells, int64_t first, int64_t offset) {
      if (!g.defined()) return scale_cells(cells, &a[first], &c[first], &b[first], out + offset);
      combine_cells(cells, &a[first], &b[first], &c[first], out + offset);
    });
    return y;
  }
};

Doubles values_or(double absent, const Tensor& x, int64_t count) {
  return x.defined() ? x.to_vector<double>() : Doubles(count, absent);
}

Doubles inverse_deviations(const Moments& moments, double eps) {
  Doubles values = moments.variance.to_vector<double>();
  for (double& value : values) value = 1 / std::sqrt(value + eps);
  return values;
}

}  // namespace

/// In one pass: about one of its own elements, a set's sum of squares loses few digits to its mean.
Moments channel_moments(ChannelNorm norm, const Tensor& x) {
  Tensor values = dense(x);
  if (norm.groups != ChannelNorm::over_batch) {  // a group's channels make one long cell
    values = view::reshaped(values, {x.size(0), norm.groups, x.size(1) / norm.groups * x.size(2)});
  }
  const CellLayout layout(norm, values);
  Doubles pivots(layout.sets());
  with_float(x.dtype(), [&]<class T>() {
    const T* first = values.data<T>();
    for (int64_t set = 0; set < layout.sets() && x.numel() > 0; ++set) pivots[set] = first[layout.start_of(set)];
  });
  const SumsOfCells cells(layout, values, {}, pivots);
  Doubles mean(layout.sets());
  Doubles variance(layout.sets());
  layout.each_cell([&](int64_t cell, int64_t, int64_t set) {
    mean[set] += cells.sums[cell];
    variance[set] += cells.products[cell];
  });
  const double share = x.numel() > 0 ? 1 / layout.set_size() : 0;
  for (int64_t set = 0; set < layout.sets(); ++set) {
    const double shift = mean[set] * share;
    mean[set] = pivots[set] + shift;
    variance[set] = std::max(variance[set] * share - shift * shift, 0.0);
  }
  return {tensor(mean), tensor(variance)};
}

Tensor normalize_channels(ChannelNorm norm, const Tensor& x, const Moments& moments, const Tensor& weight,
                          const Tensor& bias) {
  const CellLayout layout(norm, x);
  const Doubles mean = moments.mean.to_vector<double>();
  const Doubles scale = inverse_deviations(moments, norm.eps);
  const Doubles weights = values_or(1, weight, x.size(1));
  const Doubles biases = values_or(0, bias, x.size(1));
  LinearMap map(layout);
  layout.each_cell([&](int64_t cell, int64_t channel, int64_t set) {
    map.a[cell] = scale[set] * weights[channel];
    map.b[cell] = biases[channel];
    map.c[cell] = mean[set];
  });
  return map(layout, dense(x));
}

/// With u = weight g and z the normalized x, dx = scale (u - mean(u) - z mean(u z)), by the means of each set.
ChannelGradients normalize_channels_gradient(ChannelNorm norm, const Tensor& g, const Tensor& x, const Moments& moments,
                                             const Tensor& weight, bool are_fixed) {
  const Tensor values = dense(x);
  const Tensor upstream = dense(g);
  const CellLayout layout(norm, x);
  const Doubles mean = moments.mean.to_vector<double>();
  const Doubles scale = inverse_deviations(moments, norm.eps);
  const Doubles weights = values_or(1, weight, x.size(1));

  const SumsOfCells cells(layout, values, upstream, mean);
  const double share = x.numel() > 0 ? 1 / layout.set_size() : 0;
  Doubles d_weight(x.size(1));
  Doubles d_bias(x.size(1));
  Doubles mean_u(layout.sets());
  Doubles mean_uz(layout.sets());
  layout.each_cell([&](int64_t cell, int64_t channel, int64_t set) {
    const double sum_gz = cells.products[cell] * scale[set];
    d_bias[channel] += cells.sums[cell];
    d_weight[channel] += sum_gz;
    mean_u[set] += weights[channel] * share * cells.sums[cell];
    mean_uz[set] += weights[channel] * share * sum_gz;
  });

  LinearMap map(layout);
  layout.each_cell([&](int64_t cell, int64_t channel, int64_t set) {
    map.c[cell] = scale[set] * weights[channel];
    if (are_fixed) return;
    map.a[cell] = -scale[set] * scale[set] * mean_uz[set];
    map.b[cell] = -scale[set] * mean_u[set] - mean[set] * map.a[cell];
  });
  if (are_fixed) std::swap(map.a, map.c);  // x plays no part, so g takes its place
  const Tensor dx = are_fixed ? map(layout, upstream) : map(layout, values, upstream);
  return {dx, dense(tensor(d_weight), x.dtype()), dense(tensor(d_bias), x.dtype())};
}

}  // namespace reel::kernels
