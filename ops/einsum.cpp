#include <reel/core/internal/op_call.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/einsum.h>
#include <reel/ops/internal/checks.h>
#include <reel/ops/matmul.h>
#include <reel/ops/rearrange.h>
#include <reel/ops/shape.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace reel {
namespace {

/// One character for each dimension. The dimensions under "..." get digits that always end at 7, so that they line up
/// from the right, as broadcasting needs.
using Labels = std::string;
constexpr std::string_view digits = "01234567";

struct LabelledTensor {
  Tensor x;
  Labels labels;
};

/// Whether a label is one of the caller's letters, and not a digit that stands for a dimension under "...".
bool is_named(char label) { return label > '9'; }

bool has_label(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

template <class Predicate>
Labels labels_where(Labels labels, const Predicate& wanted) {
  std::erase_if(labels, [&](char label) { return !wanted(label); });
  return labels;
}

struct Equation {
  std::vector<Labels> inputs;
  Labels output;
  std::map<char, int64_t> sizes;

  Equation(std::string_view text, TensorList operands) : text_(text) {
    const std::string bare = labels_where(text_, [](char c) { return c != ' '; });
    const size_t arrow = bare.find("->");

    // The inputs: one list of labels for each operand, between commas.
    std::vector<std::string> written(1);
    for (char c : bare.substr(0, arrow)) {
      if (c == ',') {
        written.emplace_back();
      } else {
        written.back().push_back(c);
      }
    }
    if (written.size() != operands.size()) {
      fail(fmt::format("has {} operands, not {}", written.size(), operands.size()));
    }
    Labels all;
    for (size_t i = 0; i < operands.size(); ++i) {
      inputs.push_back(read_input(written[i], operands[i].shape()));
      all += inputs.back();
    }

    // The output: what follows the arrow or, with no arrow, "..." and then the letters that appear once.
    const int64_t unnamed = std::ranges::count_if(digits, [&](char digit) { return has_label(all, digit); });
    std::ranges::sort(all);
    const Labels single = labels_where(all, [&](char c) { return is_named(c) && std::ranges::count(all, c) == 1; });
    output = expanded(arrow == std::string::npos ? "..." + single : bare.substr(arrow + 2), unnamed);
    for (char label : output) {
      if (!has_label(all, label)) fail(fmt::format("has '{}' in its result alone", label));
      if (std::ranges::count(output, label) > 1) fail(fmt::format("has '{}' twice in its result", label));
    }
  }

 private:
  [[noreturn]] void fail(const std::string& problem) const { throw Error("einsum: \"{}\" {}", text_, problem); }

  /// Checks the letters, and replaces "..." with `unnamed` digits.
  Labels expanded(std::string written, int64_t unnamed) const {
    const size_t dots = written.find("...");
    if (dots != std::string::npos) written.erase(dots, 3);
    for (char c : written) {
      if ((c < 'a' || c > 'z') && (c < 'A' || c > 'Z')) fail("has a label that is not a letter from a to z or A to Z");
    }
    return dots == std::string::npos ? written : written.insert(dots, digits.substr(digits.size() - unnamed));
  }

  /// Returns one operand's labels, and notes their sizes. A size of 1 broadcasts, but not within one operand.
  Labels read_input(const std::string& written, const Shape& shape) {
    Labels labels = expanded(written, std::max<int64_t>(shape.size() - std::ssize(expanded(written, 0)), 0));
    if (std::ssize(labels) != shape.size()) fail(fmt::format("has \"{}\" for shape {}", written, shape));
    for (int64_t d = 0; d < shape.size(); ++d) {
      int64_t& size = sizes.try_emplace(labels[d], 1).first->second;
      if (size == 1) size = shape[d];
      const int64_t first = shape[static_cast<int64_t>(labels.find(labels[d]))];
      if (shape[d] == first && (shape[d] == 1 || shape[d] == size)) continue;
      fail(fmt::format("gives '{}' the sizes {} and {}", is_named(labels[d]) ? Labels(1, labels[d]) : "...",
                       shape[d] == first ? size : first, shape[d]));
    }
    return labels;
  }

  std::string text_;
};

Shape sizes_of(const Labels& labels, const Equation& equation) {
  Shape shape;
  for (char label : labels) shape.push_back(equation.sizes.at(label));
  return shape;
}

/// Takes the diagonal where a label is repeated, and broadcasts each dimension to its label's full size.
LabelledTensor without_repeats(LabelledTensor term, const Equation& equation) {
  for (size_t d = 0; d < term.labels.size();) {
    const char label = term.labels[d];
    const size_t again = term.labels.find(label, d + 1);
    if (again == Labels::npos) {
      ++d;
      continue;
    }
    term.x = diagonal(term.x, 0, static_cast<int64_t>(d), static_cast<int64_t>(again));
    term.labels.erase(again, 1);
    term.labels.erase(d, 1);
    term.labels.push_back(label);  // the diagonal is the last dimension
  }
  return {expand(term.x, sizes_of(term.labels, equation)), term.labels};
}

/// Sums over the labels that `order` lacks, and puts the others in that order.
Tensor arranged(const LabelledTensor& term, const Labels& order) {
  const Labels left = labels_where(term.labels, [&](char label) { return has_label(order, label); });
  Dims summed;
  for (int64_t d = 0; d < term.x.dim(); ++d) {
    if (!has_label(order, term.labels[d])) summed.list.push_back(d);
  }
  Shape positions;
  for (char label : order) positions.push_back(static_cast<int64_t>(left.find(label)));
  return permute(summed.list.empty() ? term.x : sum(term.x, summed), positions);
}

/// The product of two terms, summed over all but the `needed` labels.
LabelledTensor contract(const LabelledTensor& a, const LabelledTensor& b, const Labels& needed,
                        const Equation& equation) {
  const Labels batch = labels_where(a.labels, [&](char c) { return has_label(b.labels, c) && has_label(needed, c); });
  const Labels inner = labels_where(a.labels, [&](char c) { return has_label(b.labels, c) && !has_label(needed, c); });
  const Labels rows = labels_where(a.labels, [&](char c) { return !has_label(b.labels, c) && has_label(needed, c); });
  const Labels columns =
      labels_where(b.labels, [&](char c) { return !has_label(a.labels, c) && has_label(needed, c); });
  const auto count = [&](const Labels& labels) { return sizes_of(labels, equation).numel(); };
  const Tensor left = reshape(arranged(a, batch + rows + inner), {count(batch), count(rows), count(inner)});
  const Tensor right = reshape(arranged(b, batch + inner + columns), {count(batch), count(inner), count(columns)});
  const Labels labels = batch + rows + columns;
  return {reshape(inner.empty() ? left * right : matmul(left, right), sizes_of(labels, equation)), labels};
}

/// The labels that appear in the result, or in a term other than `a` and `b`.
Labels needed_beside(const std::vector<LabelledTensor>& terms, size_t a, size_t b, const Equation& equation) {
  Labels needed = equation.output;
  for (size_t i = 0; i < terms.size(); ++i) {
    if (i != a && i != b) needed += terms[i].labels;
  }
  return needed;
}

/// The two terms to contract next: the pair with the smallest result. At a tie, the one with fewer multiplications.
std::pair<size_t, size_t> best_pair(const std::vector<LabelledTensor>& terms, const Equation& equation) {
  std::pair<size_t, size_t> best{0, 1};
  std::pair<double, double> least{INFINITY, INFINITY};
  for (size_t a = 0; a < terms.size(); ++a) {
    for (size_t b = a + 1; b < terms.size(); ++b) {
      const Labels needed = needed_beside(terms, a, b, equation);
      double elements = 1;
      double multiplications = 1;
      for (const auto& [label, size] : equation.sizes) {
        if (!has_label(terms[a].labels, label) && !has_label(terms[b].labels, label)) continue;
        multiplications *= static_cast<double>(size);
        if (has_label(needed, label)) elements *= static_cast<double>(size);
      }
      if (std::pair(elements, multiplications) >= least) continue;
      least = {elements, multiplications};
      best = {a, b};
    }
  }
  return best;
}

}  // namespace

Tensor einsum(std::string_view equation, TensorList operands) {
  const OpCall call(operands);
  const Equation parsed(equation, operands);
  check_floats("einsum", operands);
  std::vector<LabelledTensor> terms;
  terms.reserve(operands.size());
  for (size_t i = 0; i < operands.size(); ++i) {
    terms.push_back(without_repeats({operands[i], parsed.inputs[i]}, parsed));
  }
  while (terms.size() > 1) {
    const auto [a, b] = best_pair(terms, parsed);
    terms[a] = contract(terms[a], terms[b], needed_beside(terms, a, b, parsed), parsed);
    terms.erase(terms.begin() + static_cast<ptrdiff_t>(b));
  }
  return arranged(terms[0], parsed.output);
}

}  // namespace reel
