#pragma once

#include <algorithm>

#include "values.h"

// One record for each op, or for each of its forms. records_test.cpp runs every check on every record, and the
// parity suite compares each with PyTorch. real_shapes.txt gives the shapes at which `./run.sh bench ops` times them.

using Inputs = std::vector<Tensor>;

/// A tensor's elements, for an oracle to read without any op.
class Values {
 public:
  explicit Values(const Tensor& x) : shape_(x.shape()), values_(x.to_vector<double>()) {}

  /// Broadcasts: surplus leading positions are dropped, and a size of 1 takes any position.
  double operator[](const Shape& index) const {
    int64_t flat = 0;
    for (int64_t d = 0; d < shape_.size(); ++d) {
      flat = flat * shape_[d] + (shape_[d] == 1 ? 0 : index[index.size() - shape_.size() + d]);
    }
    return values_.at(flat);
  }
  int64_t id(const Shape& index) const { return static_cast<int64_t>((*this)[index]); }

 private:
  Shape shape_;
  std::vector<double> values_;
};

/// One element of the output, by plain arithmetic on the inputs.
using Oracle = std::function<double(const std::vector<Values>& x, const Shape& i)>;

/// An input's first size has this value where it counts examples, and nowhere else. The empty check cuts it to 0.
inline constexpr int64_t batch = 3;

/// Two vectors of AVX-512 doubles, or one of floats, and a tail.
inline constexpr int64_t wide = 19;

struct OpRecord {
  std::string name;  ///< as its header declares it, then perhaps a space and the form
  Inputs inputs;     ///< the floats are f64
  std::function<Tensor(const Inputs&)> op;
  Shape shape;
  Oracle oracle;
};

std::vector<OpRecord> elementwise_records();
std::vector<OpRecord> structure_records();
std::vector<OpRecord> network_records();
std::vector<OpRecord> loss_records();
std::vector<OpRecord> spatial_records();
std::vector<OpRecord> image_records();
std::vector<OpRecord> index_records();
std::vector<OpRecord> linalg_records();
std::vector<OpRecord> distribution_records();

inline std::vector<OpRecord> all_records() {
  std::vector<OpRecord> all;
  for (auto* some : {elementwise_records, structure_records, network_records, loss_records, spatial_records,
                     image_records, index_records, linalg_records, distribution_records}) {
    for (OpRecord& record : some()) all.push_back(std::move(record));
  }
  return all;
}

inline Tensor positive(const Shape& shape) { return abs(noise(shape)) + 0.5; }

/// A gradient for `y` that differs from element to element.
inline Tensor upstream_for(const Tensor& y) { return reshape(cos(cast(arange(y.numel()), y.dtype())), y.shape()); }

/// The sum of `term(k)` for k in [0, count).
inline double total(int64_t count, const std::function<double(int64_t)>& term) {
  double result = 0;
  for (int64_t k = 0; k < count; ++k) result += term(k);
  return result;
}

inline double logistic(double x) { return 1 / (1 + std::exp(-x)); }

/// Calls `visit` with each index of `shape`, in row-major order.
inline void each_index(const Shape& shape, const std::function<void(const Shape&)>& visit) {
  for (int64_t flat = 0; flat < shape.numel(); ++flat) {
    Shape index = shape;
    for (int64_t d = shape.size(), rest = flat; d-- > 0; rest /= shape[d]) index[d] = rest % shape[d];
    visit(index);
  }
}

Tensor tabulate(const Shape& shape, const Inputs& inputs, const Oracle& oracle);

// Brevity for the tables.
#define OP(expression) [=](const Inputs& x) -> Tensor { return expression; }
#define ORACLE(expression) \
  [=](const std::vector<Values>& x, [[maybe_unused]] const Shape& i) -> double { return expression; }
#define TERM(expression) [&](int64_t k) -> double { return expression; }
