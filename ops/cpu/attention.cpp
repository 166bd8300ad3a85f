#include <reel/core/cpu/loops.h>
#include <reel/core/cpu/packed.h>
#include <reel/core/cpu/random.h>
#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/core/internal/work.h>
#include <reel/ops/cpu/attention.h>
#include <reel/ops/cpu/attention_step.h>
#include <reel/ops/cpu/dots.h>
#include <reel/ops/cpu/softmax.h>

#include <algorithm>
#include <limits>
#include <map>
#include <numeric>

namespace reel::kernels {
namespace {

constexpr int64_t block_rows = 48;            // queries at a time, so that their weights stay in the cache
constexpr int64_t most_unpacked_queries = 5;  // for so few, the keys are not worth packing

/// One matrix for each head, of a tensor [..., rows, columns] that may be undefined.
template <class T>
class HeadMatrices {
 public:
  explicit HeadMatrices(const Tensor& x) : x_(x) {
    if (!x.defined()) return;
    if constexpr (std::is_const_v<T>) {
      data_ = x.data<std::remove_const_t<T>>();
    } else {
      data_ = writable<T>(x);
    }
  }

  HeadMatrices(const Tensor& x, const Shape& broadcast) : HeadMatrices(x) {
    if (data_) x_ = view::expanded(x, broadcast);
  }

  explicit operator bool() const { return data_ != nullptr; }
  int64_t columns() const { return x_.shape()[x_.dim() - 1]; }
  int64_t offset(int64_t index) const { return offset_of_matrix(x_, index); }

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
  int64_t stride = columns;
  for (int64_t d : order) {
    strides[d] = stride;
    stride *= shape[d];
  }
  return view::strided(empty({shape.numel()}, x.type()), shape, strides);
}

/// The operands of one call. Its work comes in items, each of which is one head of one sequence.
template <class T>
struct AttentionCall {
  AttentionCall(const AttentionInputs& x, const AttentionPlan& plan)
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
  int64_t cost() const {
    constexpr int64_t setup = 1000;
    constexpr int64_t softmax_as_multiply_adds = 64;  // for one pair of a query and a key
    constexpr int64_t multiply_adds_per_addition = 8;
    const int64_t per_pair = query.columns() + values.columns() + softmax_as_multiply_adds;
    return setup + pairs / items * per_pair / multiply_adds_per_addition;
  }

  const AttentionPlan& plan;
  HeadMatrices<const T> query, keys, values, bias;
  HeadMatrices<const bool> mask;
  int64_t heads;
  int64_t items;
  int64_t pairs = 0;  ///< of a query and a key, in all the items
  const PackedKernel<T>& kernel = packed_kernel<T>(Precision::f32);
};

/// Works through items on one thread. A block of weights has rows of whole panels, with zeros past its columns.
template <class T>
class AttentionWorker {
 public:
  explicit AttentionWorker(const AttentionCall<T>& call)
      : call_(call),
        most_queries_(call_.plan.weights[call_.plan.weights.size() - 2]),
        most_keys_(call_.plan.weights[call_.plan.weights.size() - 1]),
        stride_((most_keys_ / call_.kernel.panel_columns + 1) * call_.kernel.panel_columns) {}

  /// Takes one of so many `parts` of an item's blocks. They are dealt back and forth, since later ones may see more.
  void forward(int64_t item, int64_t part, int64_t parts, const HeadMatrices<T>& context) {
    const bool is_new = item != item_;
    begin(item);
    const bool is_few = queries_.size <= most_unpacked_queries;
    const bool packs_values = queries_.size > block_rows && keys_.size > 0;
    if (is_new && !is_few) pack(call_.keys, key_panels_);
    if (is_new && packs_values) pack_by_position(call_.values, value_panels_);
    for (int64_t first = 0; first < queries_.size; first += block_rows) {
      const int64_t turn = first / block_rows % (2 * parts);
      if (std::min(turn, 2 * parts - 1 - turn) != part) continue;
      const Block block = weigh(first, is_few);
      if (call_.plan.dropout > 0) drop(block, weights_.data(), nullptr);
      if (packs_values && block.columns > 0) {
        mix_packed_values(block, rows_of(context, block));
      } else {
        multiply(block.rows, block.columns, weights(), call_.values.rows(head_, keys_.first), rows_of(context, block));
      }
    }
  }

  struct Gradients {
    HeadMatrices<const T> context;
    HeadMatrices<T> query, keys, values, bias;
  };

  /// From the last block back, since that one sees every position.
  void backward(int64_t item, const Gradients& d) {
    begin(item);
    pack(call_.keys, key_panels_);
    pack(call_.values, value_panels_);
    const int64_t last = std::max<int64_t>(queries_.size - 1, 0) / block_rows * block_rows;
    for (int64_t first = last; first >= 0; first -= block_rows) {
      const Block block = weigh(first, false);
      const Rows<const T> g = rows_of(d.context, block);
      score(block, g, value_panels_, d_scores_);
      differentiate(block, d.bias);
      const Matrix<const T> d_scores{d_scores_.data(), stride_};
      const auto positions = [&](const HeadMatrices<T>& x) { return Rows<T>{x.rows(head_, keys_.first), x.columns()}; };
      multiply(block.rows, block.columns, d_scores, call_.keys.rows(head_, keys_.first), rows_of(d.query, block));
      multiply(block.columns, block.rows, d_scores.flipped(), rows_of(call_.query, block), positions(d.keys),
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
    item_ = item;
    head_ = item % call_.heads;
    queries_ = call_.plan.queries[item / call_.heads];
    keys_ = call_.plan.keys[item / call_.heads];
  }

  Matrix<const T> weights() const { return {weights_.data(), stride_}; }

  template <class Element>
  Rows<Element> rows_of(const HeadMatrices<Element>& x, const Block& block) const {
    return {x.rows(head_, queries_.first + block.first), x.columns()};
  }

  int64_t seen_by(int64_t query) const {
    return call_.plan.causal ? std::max<int64_t>(query + 1 + keys_.size - queries_.size, 0) : keys_.size;
  }

  void pack(const HeadMatrices<const T>& x, std::vector<T>& panels) const {
    panels.resize(stride_ / call_.kernel.panel_columns * call_.kernel.panel_size(x.columns()));
    call_.kernel.pack(x.rows(head_, keys_.first).flipped(), x.columns(), keys_.size, panels.data());
  }

  void pack_by_position(const HeadMatrices<const T>& x, std::vector<T>& panels) const {
    panels.resize((x.columns() / call_.kernel.panel_columns + 1) * call_.kernel.panel_size(keys_.size));
    call_.kernel.pack(x.rows(head_, keys_.first), keys_.size, x.columns(), panels.data());
  }

  /// A panel at a time, since the start of one serves for fewer positions too.
  void mix_packed_values(const Block& block, Rows<T> context) const {
    const int64_t width = call_.kernel.panel_columns;
    for (int64_t column = 0; column < context.columns; column += width) {
      const T* panel = &value_panels_[column / width * call_.kernel.panel_size(keys_.size)];
      const int64_t columns = std::min(width, context.columns - column);
      call_.kernel.multiply({block.rows, columns, block.columns, weights(), {nullptr, 0}, context.from(0, column), {}},
                            panel);
    }
  }

  /// c [m, its columns] = a [m, k] @ b, or += to accumulate.
  void multiply(int64_t m, int64_t k, Matrix<const T> a, Matrix<const T> b, Rows<T> c, bool accumulate = false) const {
    if (m > 0 && k > 0) {
      call_.kernel.multiply({m, c.columns, k, a, b, c, {accumulate ? c.data : nullptr, c.leading}}, nullptr);
    } else if (!accumulate) {
      for (int64_t row = 0; row < m; ++row) std::fill_n(c.at(row, 0), c.columns, 0);
    }
  }

  /// out = left @ the packed matrix
  void score(const Block& block, Rows<const T> left, const std::vector<T>& panels, std::vector<T>& out) const {
    out.resize(std::min(most_queries_, block_rows) * stride_);
    if (block.rows == 0 || block.width == 0) return;
    const Matrix<const T> right{panels.data(), 0};
    call_.kernel.multiply({block.rows, block.width, left.columns, left, right, {out.data(), stride_}, {}},
                          panels.data());
  }

  /// There are fewer queries' elements than scores, so the scale goes to those.
  Rows<const T> scaled(Rows<const T> query, int64_t rows) {
    scaled_queries_.resize(rows * query.columns);
    const auto scale = static_cast<T>(call_.plan.scale);
    for (int64_t r = 0; r < rows; ++r) {
      std::transform(query.at(r, 0), query.at(r, query.columns), &scaled_queries_[r * query.columns],
                     [=](T x) { return scale * x; });
    }
    return {{scaled_queries_.data(), query.columns}, query.columns};
  }

  /// Fills in the weights of the block that starts at query `first`.
  Block weigh(int64_t first, bool is_few) {
    const int64_t rows = std::min(block_rows, queries_.size - first);
    const int64_t columns = seen_by(first + rows - 1);
    const Block block{first, rows, columns,
                      (columns + call_.kernel.lanes - 1) / call_.kernel.lanes * call_.kernel.lanes};
    const Rows<const T> query = scaled(rows_of(call_.query, block), rows);
    if (is_few) {
      weights_.resize(std::max<size_t>(weights_.size(), rows * stride_));
      const Matrix<const T> keys = call_.keys.rows(head_, keys_.first).flipped();
      multiply_by_dots(Product<T>{rows, columns, query.columns, query, keys, {weights_.data(), stride_}, {}});
    } else {
      score(block, query, key_panels_, weights_);
    }
    // Bias and mask the scores.
    constexpr T impossible = -std::numeric_limits<T>::infinity();
    for (int64_t r = 0; r < rows; ++r) {
      T* x = &weights_[r * stride_];
      const int64_t seen = seen_by(first + r);
      if (call_.bias) {
        const Strided<const T> bias = call_.bias.row(item_, first + r);
        for (int64_t j = 0; j < seen; ++j) x[j] += bias[j];
      }
      if (call_.mask) {
        const Strided<const bool> mask = call_.mask.row(item_, first + r);
        for (int64_t j = 0; j < seen; ++j) x[j] = mask[j] ? x[j] : impossible;
      }
      std::fill(x + seen, x + block.width, impossible);
    }
    softmax_in_place(weights_.data(), rows, block.width, stride_);
    return block;
  }

  /// Multiplies a block by its dropout mask, and leaves that in `factors` unless it is null.
  void drop(const Block& block, T* x, T* factors) const {
    const Coin is_kept(call_.plan.key, 1 - call_.plan.dropout);
    const std::array<T, 2> outcomes{0, static_cast<T>(call_.plan.kept_scale())};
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
  void differentiate(const Block& block, const HeadMatrices<T>& d_bias) {
    const bool drops = call_.plan.dropout > 0;
    if (drops) {
      factors_.resize(d_scores_.size());
      drop(block, d_scores_.data(), factors_.data());
    }
    softmax_gradient_in_place(d_scores_.data(), weights_.data(), block.rows, block.width, stride_);
    for (int64_t r = 0; r < block.rows; ++r) {
      const int64_t at = r * stride_;
      if (d_bias) {
        const Strided<T> sum = d_bias.row(item_, block.first + r);
        for (int64_t j = 0; j < block.columns; ++j) sum[j] += d_scores_[at + j];
      }
      for (int64_t j = at; j < at + block.width; ++j) d_scores_[j] *= static_cast<T>(call_.plan.scale);
      for (int64_t j = at; drops && j < at + block.width; ++j) weights_[j] *= factors_[j];
    }
  }

  const AttentionCall<T>& call_;
  int64_t most_queries_, most_keys_, stride_;
  std::vector<T> weights_, d_scores_, factors_, scaled_queries_, key_panels_, value_panels_;
  int64_t item_ = -1;
  int64_t head_ = 0;
  Span queries_{}, keys_{};
  [[maybe_unused]] WithoutSubnormals mode_;
};

/// Items that add to one matrix of the bias's gradient go to one thread.
template <class T>
std::vector<std::vector<int64_t>> jobs_of(int64_t items, const HeadMatrices<T>& d_bias) {
  std::map<int64_t, std::vector<int64_t>> by_matrix;
  constexpr int64_t jobs_without_bias = 16;
  for (int64_t item = 0; item < items; ++item) {
    by_matrix[d_bias ? d_bias.offset(item) : item * jobs_without_bias / items].push_back(item);
  }
  std::vector<std::vector<int64_t>> jobs;
  jobs.reserve(by_matrix.size());
  for (auto& [offset, job] : by_matrix) jobs.push_back(std::move(job));
  return jobs;
}

}  // namespace

Tensor attend(const AttentionInputs& x, const AttentionPlan& plan) {
  Tensor context = empty_like(x.query, x.values.size(-1));
  if (suits_attention_step(x, plan)) {
    attention_step(x, plan.scale, context);
    return context;
  }
  with_float(context.dtype(), [&]<class T>() {
    const AttentionCall<T> call(x, plan);
    detail::work.flops += 2 * call.pairs * (x.keys.size(-1) + x.values.size(-1));
    // Where the items are few and long, threads share each one's blocks too.
    constexpr int64_t items_for_each_thread = 8;
    const int64_t blocks = (plan.weights[-2] + block_rows - 1) / block_rows;
    const int64_t parts =
        call.items < items_for_each_thread * num_threads() ? std::min<int64_t>(blocks, num_threads()) : 1;
    parallel_for(call.items * parts, call.cost() / parts,
                 [&, out = HeadMatrices<T>(context)](int64_t begin, int64_t end) {
                   AttentionWorker<T> worker(call);
                   for (int64_t i = begin; i < end; ++i) worker.forward(i / parts, i % parts, parts, out);
                 });
  });
  return context;
}

AttentionGradients attend_gradient(const AttentionInputs& x, const AttentionPlan& plan, const Tensor& g,
                                   const Tensor& d_bias) {
  const auto like = [](const Tensor& input) { return empty_like(input, input.size(-1)); };
  AttentionGradients d{like(x.query), like(x.keys), like(x.values)};
  with_float(g.dtype(), [&]<class T>() {
    const AttentionCall<T> call(x, plan);
    detail::work.flops += 2 * call.pairs * (3 * x.keys.size(-1) + 2 * x.values.size(-1));
    const typename AttentionWorker<T>::Gradients stacks{
        HeadMatrices<const T>(with_contiguous_rows(g)), HeadMatrices<T>(d.query), HeadMatrices<T>(d.keys),
        HeadMatrices<T>(d.values), HeadMatrices<T>(d_bias, plan.weights)};
    const auto jobs = jobs_of(call.items, stacks.bias);
    parallel_for(std::ssize(jobs), 3 * call.cost() * std::ssize(jobs[0]), [&](int64_t begin, int64_t end) {
      AttentionWorker<T> worker(call);
      for (int64_t job = begin; job < end; ++job) {
        for (int64_t item : jobs[job]) worker.backward(item, stacks);
      }
    });
  });
  return d;
}

}  // namespace reel::kernels
