#include <reel/core/cpu/loops.h>
#include <reel/core/cpu/random.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/core/internal/work.h>
#include <reel/ops/cpu/attention.h>
#include <reel/ops/cpu/dots.h>
#include <reel/ops/cpu/packed.h>
#include <reel/ops/cpu/softmax.h>

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

namespace reel::kernels {
namespace {

constexpr int64_t block_rows = 96;

/// Where matrix `index` of a stack starts.
int64_t offset_of(const Tensor& x, int64_t index) {
  int64_t offset = 0;
  for (int64_t d = x.dim() - 3; index > 0; index /= x.shape()[d--]) offset += index % x.shape()[d] * x.strides()[d];
  return offset;
}

/// The matrices of a tensor, which may be undefined.
template <class T>
class Stack {
 public:
  explicit Stack(const Tensor& x) : x_(x) {
    if (!x.defined()) return;
    if constexpr (std::is_const_v<T>) {
      data_ = x.data<std::remove_const_t<T>>();
    } else {
      data_ = writable<T>(x);
    }
  }

  Stack(const Tensor& x, const Shape& broadcast) : Stack(x) {
    if (data_) x_ = view::expanded(x, broadcast);
  }

  explicit operator bool() const { return data_ != nullptr; }
  int64_t columns() const { return x_.shape()[x_.dim() - 1]; }
  int64_t offset(int64_t index) const { return offset_of(x_, index); }

  /// From a row on. The rows are contiguous.
  Matrix<T> rows(int64_t index, int64_t row) const {
    const int64_t stride = x_.strides()[x_.dim() - 2];
    return {data_ + offset(index) + row * stride, stride};
  }

  Strided<T> row(int64_t index, int64_t row) const { return {rows(index, row).data, x_.strides()[x_.dim() - 1]}; }

 private:
  Tensor x_;
  T* data_ = nullptr;
};

Tensor with_contiguous_rows(const Tensor& x) { return x.strides()[x.dim() - 1] == 1 ? x : clone(x); }

/// Has the shape of `x` but for its last size, and its other dimensions in the same order in memory.
Tensor empty_like(const Tensor& x, int64_t columns) {
  const int64_t last = x.dim() - 1;
  std::vector<int64_t> order(last);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t d) { return x.strides()[d]; });
  const Shape shape = resized(x.shape(), last, columns);
  Shape strides = resized(shape, last, 1);
  for (int64_t stride = columns; int64_t d : order) strides[d] = std::exchange(stride, stride * shape[d]);
  return view::strided(empty({shape.numel()}, x.type()), shape, strides);
}

/// An item is one sequence of one head.
template <class T>
struct Problem {
  Problem(const AttentionInputs& x, const AttentionPlan& plan)
      : plan(plan),
        query(with_contiguous_rows(x.query)),
        keys(with_contiguous_rows(x.keys)),
        values(with_contiguous_rows(x.values)),
        bias(x.bias, plan.weights),
        mask(x.mask, plan.weights),
        heads(x.query.numel() / x.query.size(-2) / x.query.size(-1)),
        items(heads * std::ssize(plan.queries)) {
    for (size_t i = 0; i < plan.queries.size(); ++i) pairs += heads * plan.queries[i].size * plan.keys[i].size;
  }

  /// Of one item, as `parallel_for` counts.
  int64_t cost() const { return 1000 + pairs / items * (query.columns() + values.columns() + 64) / 8; }

  const AttentionPlan& plan;
  Stack<const T> query, keys, values, bias;
  Stack<const bool> mask;
  int64_t heads, items, pairs = 0;
  const PackedKernel<T>& kernel = packed_kernel<T>(Precision::f32);
};

/// Works through items on one thread. A block of weights has rows of whole panels, with zeros past its columns.
template <class T>
class Worker {
 public:
  explicit Worker(const Problem<T>& problem)
      : p_(problem),
        most_queries_(p_.plan.weights[p_.plan.weights.size() - 2]),
        most_keys_(p_.plan.weights[p_.plan.weights.size() - 1]),
        stride_((most_keys_ / p_.kernel.panel_columns + 1) * p_.kernel.panel_columns) {}

  void forward(int64_t item, const Stack<T>& context) {
    begin(item);
    const bool is_few = queries_.size <= 5;
    if (!is_few) pack(p_.keys, key_panels_);
    for (int64_t first = 0; first < queries_.size; first += block_rows) {
      const Block block = weigh(first, is_few);
      if (p_.plan.dropout > 0) drop(block, weights_.data(), nullptr);
      multiply(block.rows, block.columns, weights(), p_.values.rows(head_, keys_.first), rows_of(context, block));
    }
  }

  struct Gradients {
    Stack<const T> context;
    Stack<T> query, keys, values, bias;
  };

  /// From the last block back, since that one sees every position.
  void backward(int64_t item, const Gradients& d) {
    begin(item);
    pack(p_.keys, key_panels_);
    pack(p_.values, value_panels_);
    const int64_t last = std::max<int64_t>(queries_.size - 1, 0) / block_rows * block_rows;
    for (int64_t first = last; first >= 0; first -= block_rows) {
      const Block block = weigh(first, false);
      const Rows<const T> g = rows_of(d.context, block);
      score(block, g, value_panels_, d_scores_);
      differentiate(block, d.bias);
      const Matrix<const T> d_scores{d_scores_.data(), stride_};
      const auto positions = [&](const Stack<T>& x) { return Rows<T>{x.rows(head_, keys_.first), x.columns()}; };
      multiply(block.rows, block.columns, d_scores, p_.keys.rows(head_, keys_.first), rows_of(d.query, block));
      multiply(block.columns, block.rows, d_scores.flipped(), rows_of(p_.query, block), positions(d.keys),
               first < last);
      multiply(block.columns, block.rows, weights().flipped(), g, positions(d.values), first < last);
    }
  }

 private:
  struct Block {
    int64_t first, rows;
    int64_t columns;  ///< that its last row sees
    int64_t width;    ///< the same, in whole vectors
  };

  template <class Element>
  struct Rows : Matrix<Element> {
    int64_t columns;
  };

  void begin(int64_t item) {
    item_ = item, head_ = item % p_.heads;
    queries_ = p_.plan.queries[item / p_.heads], keys_ = p_.plan.keys[item / p_.heads];
  }

  Matrix<const T> weights() const { return {weights_.data(), stride_}; }

  template <class Element>
  Rows<Element> rows_of(const Stack<Element>& x, const Block& block) const {
    return {x.rows(head_, queries_.first + block.first), x.columns()};
  }

  int64_t seen_by(int64_t query) const {
    return p_.plan.causal ? std::max<int64_t>(query + 1 + keys_.size - queries_.size, 0) : keys_.size;
  }

  void pack(const Stack<const T>& x, std::vector<T>& panels) const {
    panels.resize(stride_ / p_.kernel.panel_columns * p_.kernel.panel_size(x.columns()));
    p_.kernel.pack(x.rows(head_, keys_.first).flipped(), x.columns(), keys_.size, panels.data());
  }

  /// c [m, its columns] = a [m, k] @ b, or += to accumulate.
  void multiply(int64_t m, int64_t k, Matrix<const T> a, Matrix<const T> b, Rows<T> c, bool accumulate = false) const {
    if (m > 0 && k > 0)
      return p_.kernel.multiply({m, c.columns, k, a, b, c, {accumulate ? c.data : nullptr, c.leading}}, nullptr);
    for (int64_t row = 0; !accumulate && row < m; ++row) std::fill_n(c.at(row, 0), c.columns, 0);
  }

  /// out = left @ the packed matrix
  void score(const Block& block, Rows<const T> left, const std::vector<T>& panels, std::vector<T>& out) const {
    out.resize(std::min(most_queries_, block_rows) * stride_);
    if (block.rows == 0 || block.width == 0) return;
    const Matrix<const T> right{panels.data(), 0};
    p_.kernel.multiply({block.rows, block.width, left.columns, left, right, {out.data(), stride_}, {}}, panels.data());
  }

  /// Fills in the weights of the block that starts at a query. For a few, the keys are not worth packing.
  Block weigh(int64_t first, bool is_few) {
    const int64_t rows = std::min(block_rows, queries_.size - first), columns = seen_by(first + rows - 1);
    const Block block{first, rows, columns, (columns + p_.kernel.lanes - 1) / p_.kernel.lanes * p_.kernel.lanes};
    const Rows<const T> query = rows_of(p_.query, block);
    if (is_few) {
      weights_.resize(std::max<size_t>(weights_.size(), rows * stride_));
      const Matrix<const T> keys = p_.keys.rows(head_, keys_.first).flipped();
      multiply_by_dots(Product<T>{rows, columns, query.columns, query, keys, {weights_.data(), stride_}, {}});
    } else {
      score(block, query, key_panels_, weights_);
    }
    constexpr T impossible = -std::numeric_limits<T>::infinity();
    for (int64_t r = 0; r < rows; ++r) {
      T* x = &weights_[r * stride_];
      const int64_t seen = seen_by(first + r);
      for (int64_t j = 0; j < block.width; ++j) x[j] *= static_cast<T>(p_.plan.scale);
      if (p_.bias) {
        const Strided<const T> bias = p_.bias.row(item_, first + r);
        for (int64_t j = 0; j < seen; ++j) x[j] += bias[j];
      }
      if (p_.mask) {
        const Strided<const bool> mask = p_.mask.row(item_, first + r);
        for (int64_t j = 0; j < seen; ++j) x[j] = mask[j] ? x[j] : impossible;
      }
      std::fill(x + seen, x + block.width, impossible);
    }
    softmax_in_place(weights_.data(), rows, block.width, stride_);
    return block;
  }

  /// Multiplies a block by its dropout mask, and leaves that in `factors` unless it is null.
  void drop(const Block& block, T* x, T* factors) const {
    const Coin is_kept(p_.plan.key, 1 - p_.plan.dropout);
    const std::array<T, 2> outcomes{0, static_cast<T>(p_.plan.kept_scale())};
    for (int64_t r = 0; r < block.rows; ++r) {
      const int64_t index = (item_ * most_queries_ + block.first + r) * most_keys_;
      for (int64_t j = 0; j < block.columns; ++j) {
        const T factor = outcomes[is_kept(index + j)];
        x[r * stride_ + j] *= factor;
        if (factors) factors[r * stride_ + j] = factor;
      }
    }
  }

  /// Turns the gradient of the dropped weights into that of the products, and drops the weights.
  void differentiate(const Block& block, const Stack<T>& d_bias) {
    const bool drops = p_.plan.dropout > 0;
    if (drops) factors_.resize(d_scores_.size()), drop(block, d_scores_.data(), factors_.data());
    softmax_gradient_in_place(d_scores_.data(), weights_.data(), block.rows, block.width, stride_);
    for (int64_t r = 0; r < block.rows; ++r) {
      const int64_t at = r * stride_;
      if (d_bias) {
        const Strided<T> sum = d_bias.row(item_, block.first + r);
        for (int64_t j = 0; j < block.columns; ++j) sum[j] += d_scores_[at + j];
      }
      for (int64_t j = at; j < at + block.width; ++j) d_scores_[j] *= static_cast<T>(p_.plan.scale);
      for (int64_t j = at; drops && j < at + block.width; ++j) weights_[j] *= factors_[j];
    }
  }

  const Problem<T>& p_;
  int64_t most_queries_, most_keys_, stride_;
  std::vector<T> weights_, d_scores_, factors_, key_panels_, value_panels_;
  int64_t item_ = 0, head_ = 0;
  Span queries_{}, keys_{};
  [[maybe_unused]] WithoutSubnormals mode_;
};

/// Items that add to one matrix of the bias's gradient go to one thread.
template <class T>
std::vector<std::vector<int64_t>> jobs_of(int64_t items, const Stack<T>& d_bias) {
  std::map<int64_t, std::vector<int64_t>> by_matrix;
  for (int64_t item = 0; item < items; ++item)
    by_matrix[d_bias ? d_bias.offset(item) : item * 16 / items].push_back(item);
  std::vector<std::vector<int64_t>> jobs;
  jobs.reserve(by_matrix.size());
  for (auto& [offset, job] : by_matrix) jobs.push_back(std::move(job));
  return jobs;
}

}  // namespace

Tensor attend(const AttentionInputs& x, const AttentionPlan& plan) {
  Tensor context = empty_like(x.query, x.values.size(-1));
  with_float(context.dtype(), [&]<class T>() {
    const Problem<T> problem(x, plan);
    detail::work.flops += 2 * problem.pairs * (x.keys.size(-1) + x.values.size(-1));
    parallel_for(problem.items, problem.cost(), [&, out = Stack<T>(context)](int64_t begin, int64_t end) {
      Worker<T> worker(problem);
      for (int64_t item = begin; item < end; ++item) worker.forward(item, out);
    });
  });
  return context;
}

AttentionGradients attend_gradient(const AttentionInputs& x, const AttentionPlan& plan, const Tensor& g,
                                   const Tensor& d_bias) {
  const auto like = [](const Tensor& input) { return empty_like(input, input.size(-1)); };
  AttentionGradients d{like(x.query), like(x.keys), like(x.values)};
  with_float(g.dtype(), [&]<class T>() {
    const Problem<T> problem(x, plan);
    detail::work.flops += 2 * problem.pairs * (3 * x.keys.size(-1) + 2 * x.values.size(-1));
    const typename Worker<T>::Gradients stacks{Stack<const T>(with_contiguous_rows(g)), Stack<T>(d.query),
                                               Stack<T>(d.keys), Stack<T>(d.values), Stack<T>(d_bias, plan.weights)};
    const auto jobs = jobs_of(problem.items, stacks.bias);
    parallel_for(std::ssize(jobs), 3 * problem.cost() * std::ssize(jobs[0]), [&](int64_t begin, int64_t end) {
      Worker<T> worker(problem);
      for (int64_t job = begin; job < end; ++job) {
        for (int64_t item : jobs[job]) worker.backward(item, stacks);
      }
    });
  });
  return d;
}

}  // namespace reel::kernels
