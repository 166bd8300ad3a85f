#include <reel/core/creation.h>
#include <reel/core/internal/view.h>
#include <reel/ops/check_op.h>
#include <reel/ops/gradcheck.h>
#include <reel/ops/internal/derivatives.h>
#include <reel/ops/internal/gradcheck/objective.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/rearrange.h>
#include <reel/ops/reduce.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

#include <algorithm>

namespace reel {
namespace {

using checking::holds_floats;
using checking::Tensors;
using Transform = std::function<Tensor(const Tensor&)>;

/// For comparing a result in f32 with the one in f64.
constexpr double f32_against_f64_tolerance = 1e-4;

Tensors transformed(Tensors tensors, const Transform& transform) {
  for (Tensor& x : tensors) {
    if (x.defined()) x = transform(x);
  }
  return tensors;
}

Transform floats_to(DType dtype) {
  return [=](const Tensor& x) { return holds_floats(x) ? cast(x, dtype) : x; };
}

// Each layout lies in a storage that is no smaller than the tensor, so a kernel that ignores strides reads wrong
// values, but nothing out of bounds.

Tensor as_it_is(const Tensor& x) { return x; }

Tensor column_major(const Tensor& x) { return x.dim() < 2 ? x : transpose(clone(transpose(x, 0, -1)), 0, -1); }

/// Every other element of a larger tensor, from an odd offset.
Tensor every_other_element(const Tensor& x) {
  return x.dim() == Shape::max_size ? x : select(stack({zeros_like(x), x}, -1), -1, 1);
}

/// Rows that are contiguous, but not adjacent.
Tensor with_gaps_between_rows(const Tensor& x) {
  return x.dim() == 0 ? x : slice(cat({zeros_like(x), x}, -1), -1, x.size(-1));
}

/// The first slice along `dim`, repeated with a stride of 0.
Transform repeated(int64_t dim) {
  return [=](const Tensor& x) { return x.dim() == 0 ? x : expand(slice(x, dim, 0, 1), x.shape()); };
}

class OpCheck {
 public:
  OpCheck(const FunctionOfMany& op, const Tensors& inputs, int order) : op_(op), order_(order) {
    inputs_ = transformed(inputs, [](const Tensor& x) { return clone(detach(x)); });
    evaluate(inputs_);  // if the op refuses these, there is nothing to check
    attempt("f64", [&] {
      evaluate(transformed(inputs_, floats_to(DType::f64)));
      inputs_ = transformed(inputs_, floats_to(DType::f64));
      takes_f64_ = true;
    });
  }

  OpReport run() {
    check_derivatives();
    check_layouts();
    check_broadcasting();
    check_dtypes();
    check_empty_batch();
    return report_;
  }

 private:
  /// The output, then the gradient of each float input. `layout` is applied to the output's gradient.
  Tensors evaluate(Tensors inputs, const Transform& layout = as_it_is) const {
    const detail::Replay replay(modes_);
    Tape tape;
    Tensors watched;
    for (Tensor& x : inputs) {
      if (!holds_floats(x)) continue;
      x = tape.watch(x);
      watched.push_back(x);
    }
    const Tensor y = op_(inputs);
    Tensors results;
    if (y.is_tracked()) {
      const Tensor upstream = reshape(cos(cast(arange(y.numel()), y.dtype())), y.shape());
      results = tape.grad(y, watched, {.upstream = layout(upstream)});
    }
    results.insert(results.begin(), y);
    return transformed(results, Function(detach));
  }

  /// An Error in the forward pass is a refusal. One that comes only in backward is a failure.
  void attempt(const std::string& given, const std::function<void()>& check, const Tensors& inputs = {}) {
    bool has_run_forward = false;
    try {
      if (!inputs.empty()) {
        const detail::Replay replay(modes_);
        op_(inputs);
        has_run_forward = true;
      }
      check();
    } catch (const Error& error) {
      std::vector<std::string>& list = has_run_forward ? report_.failures : report_.refusals;
      list.push_back(fmt::format("{}: {}", given, error.what()));
    }
  }

  void compare(const std::string& given, const Tensors& actual, const Tensors& expected, double tolerance) {
    for (size_t k = 0; k < std::min(actual.size(), expected.size()); ++k) {
      const std::string what = k == 0 ? "the output" : fmt::format("the gradient of float input {}", k - 1);
      const Tensor a = cast(actual[k], DType::f64);
      const Tensor b = cast(expected[k], DType::f64);
      if (a.shape() != b.shape()) {
        report_.failures.push_back(fmt::format("{}: {} has shape {}, not {}", given, what, a.shape(), b.shape()));
        return;
      }
      const Tensor is_same_nan = isnan(a) & isnan(b);
      if (allclose(where(is_same_nan, 0, a), where(is_same_nan, 0, b), tolerance, tolerance)) continue;
      const auto error = max(where(a == b, 0, abs(a - b))).item<double>();
      report_.failures.push_back(fmt::format("{}: {} is off by {:.3g}", given, what, error));
      return;
    }
  }

  /// How far rounding alone may move a result, as between two layouts of the same inputs.
  double rounding() const { return takes_f64_ ? 1e-12 : 1e-5; }

  /// Returns whether it passed.
  bool check_gradients(const std::string& given, const Tensors& inputs, const GradcheckOptions& options) {
    const GradcheckReport report = gradcheck(op_, inputs, options);
    const bool is_unchecked = report.mismatches.empty() && !report.unchecked.empty();
    if (!report.ok()) {
      report_.failures.push_back(fmt::format("{}: {}{}", given, report, is_unchecked ? "; give it an f64 path" : ""));
    }
    return report.ok();
  }

  void check_derivatives() {
    if (!holds_floats(evaluate(inputs_)[0])) return;
    const bool has_passed = check_gradients("the first derivative", inputs_, {});
    if (!has_passed || order_ < 2) return;
    const std::string given = fmt::format("derivatives up to order {}", order_);
    attempt(given, [&] { check_gradients(given, inputs_, {.order = order_, .fast = true}); });
  }

  void check_layouts() {
    const std::vector<std::pair<const char*, Transform>> layouts{
        {"transposed tensors", column_major},
        {"every other element of larger tensors", every_other_element},
        {"slices of larger tensors", with_gaps_between_rows},
        {"tensors expanded along the first dimension", repeated(0)},
        {"tensors expanded along the last dimension", repeated(-1)}};
    for (const auto& entry : layouts) {
      const Transform& layout = entry.second;
      const Transform dense = [&](const Tensor& x) { return clone(layout(x)); };
      const Tensors inputs = transformed(inputs_, layout);
      const auto check = [&] {
        compare(entry.first, evaluate(inputs, layout), evaluate(transformed(inputs_, dense), dense), rounding());
      };
      attempt(entry.first, check, inputs);
    }
  }

  /// An elementwise op must either broadcast its inputs or refuse them.
  void check_broadcasting() {
    const Shape shape = evaluate(inputs_)[0].shape();
    const auto has_that_shape = [&](const Tensor& x) { return holds_floats(x) && x.shape() == shape; };
    if (inputs_.size() < 2 || shape.numel() < 2 || !std::ranges::all_of(inputs_, has_that_shape)) return;
    if (!is_elementwise()) return;
    for (size_t k = 0; k < inputs_.size(); ++k) {
      const Tensor& x = inputs_[k];
      for (const Tensor& small : {select(x, 0, 0), slice(x, -1, 0, 1), select(flatten(x), 0, 0)}) {
        Tensors inputs = inputs_;
        inputs[k] = view::strided(x, small.shape(), contiguous_strides(small.shape()));
        const std::string given = fmt::format("input {} of shape {} beside {}", k, small.shape(), shape);
        const auto check = [&] {
          Tensors expanded = inputs;
          expanded[k] = clone(expand(inputs[k], shape));
          Tensors expected = evaluate(expanded);
          if (expected.size() > 1) expected[k + 1] = sum_to(expected[k + 1], small.shape());
          compare(given, evaluate(inputs), expected, rounding());
        };
        attempt(given, check, inputs);
      }
    }
  }

  /// Whether moving every input along by one element moves the output too.
  bool is_elementwise() const {
    const Transform rolled = [](const Tensor& x) { return reshape(roll(flatten(x), 1, 0), x.shape()); };
    return allclose(evaluate(transformed(inputs_, rolled))[0], rolled(evaluate(inputs_)[0]), rounding(), rounding());
  }

  void check_dtypes() {
    if (!takes_f64_) return;

    // Each dtype alone: f32 must agree with f64, and the output must have the inputs' dtype.
    const Tensors narrow = transformed(inputs_, floats_to(DType::f32));
    const Tensors exact = evaluate(transformed(narrow, floats_to(DType::f64)));
    const auto check = [&] {
      const Tensors actual = evaluate(narrow);
      if (actual[0].dtype() == DType::f64) report_.failures.emplace_back("f32: the output is f64");
      compare("f32", actual, exact, f32_against_f64_tolerance);
    };
    attempt("f32", check, narrow);
    if (exact[0].dtype() == DType::f32) report_.failures.emplace_back("f64: the output is f32");

    // Mixed: the first float input in f32, and the others in f64.
    if (std::ranges::count_if(inputs_, holds_floats) < 2) return;
    Tensors mixed = transformed(narrow, floats_to(DType::f64));
    Tensor& first = *std::ranges::find_if(mixed, holds_floats);
    first = cast(first, DType::f32);
    const auto check_mixed = [&] { compare("f32 beside f64", evaluate(mixed), exact, f32_against_f64_tolerance); };
    attempt("f32 beside f64", check_mixed, mixed);
  }

  /// The batch is the first dimension of the first input, and of any other that has the same size there.
  void check_empty_batch() {
    if (inputs_.empty() || inputs_[0].dim() == 0) return;
    const int64_t batch = inputs_[0].size(0);
    const Tensors inputs = transformed(
        inputs_, [&](const Tensor& x) { return x.dim() > 0 && x.size(0) == batch ? slice(x, 0, 0, 0) : x; });
    const auto check = [&] {
      Tensors results = evaluate(inputs);
      if (results[0].numel() > 0) return;  // such as a mean, which may be anything
      Tensors none = transformed(results, Function(zeros_like));
      compare("an empty batch", results, none, 0);
    };
    attempt("an empty batch", check, inputs);
  }

  const FunctionOfMany& op_;
  int order_;
  detail::Modes modes_;
  Tensors inputs_;  // in f64, if the op takes that
  bool takes_f64_ = false;
  OpReport report_;
};

}  // namespace

OpReport check_op(const FunctionOfMany& op, TensorList inputs, const CheckOpOptions& options) {
  const NoGrad no_grad;
  return OpCheck(op, inputs.to_vector(), options.order).run();
}

OpReport check_op(const Function& op, const Tensor& input, const CheckOpOptions& options) {
  return check_op(FunctionOfMany([&](const Tensors& inputs) { return op(inputs[0]); }), {input}, options);
}

std::string to_string(const OpReport& report) {
  std::string text = report.ok() ? "check_op passed" : "check_op failed:";
  for (const std::string& failure : report.failures) text += "\n  " + failure;
  for (const std::string& refusal : report.refusals) text += "\n  it refuses " + refusal.substr(0, refusal.find('\n'));
  return text;
}

}  // namespace reel
