#include <fmt/format.h>
#include <fmt/ranges.h>
#include <reel/core/cpu/encoded.h>
#include <reel/core/internal/view.h>
#include <reel/core/parameters.h>
#include <reel/core/tensor.h>

#include <ostream>

namespace reel {
namespace {

constexpr int64_t most_printed_whole = 1000;
constexpr int64_t edge_items = 3;  // how many entries stand at each end of an abridged dimension

std::string element_text(const Tensor& x) {
  if (x.dtype() == DType::boolean) return fmt::to_string(x.item<bool>());
  if (x.dtype() == DType::i64) return fmt::to_string(x.item<int64_t>());
  return fmt::format("{:.6g}", x.item<double>());
}

/// `x` has size 1 in the dimensions before `dim`.
std::string nested_text(const Tensor& x, int64_t dim, bool abridge) {
  if (dim == x.dim()) return element_text(x);
  const std::string separator = dim + 1 == x.dim() ? ", " : fmt::format(",\n{:{}}", "", dim + 1);
  const int64_t size = x.shape()[dim];
  std::string text = "[";
  for (int64_t i = 0; i < size; ++i) {
    if (i > 0) text += separator;
    if (abridge && i == edge_items && size > 2 * edge_items) {
      text.append("...").append(separator);
      i = size - edge_items;
    }
    text += nested_text(view::sliced(x, dim, i, 1), dim + 1, abridge);
  }
  return text + "]";
}

}  // namespace

std::string to_string(DType dtype) {
  constexpr std::array names{"f32", "f64", "i64", "boolean"};
  return names.at(static_cast<size_t>(dtype));
}

std::string to_string(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape.begin(), shape.end(), ", ")); }

std::string to_string(const Tensor& x) {
  if (!x.defined()) return "undefined";
  const std::string values =
      x.numel() == 0 ? "[]" : nested_text(encoding_of(x) ? decoded(x) : x, 0, x.numel() > most_printed_whole);
  return fmt::format("{} ({} {})", values, x.dtype(), x.shape());
}

std::ostream& operator<<(std::ostream& stream, const Tensor& x) { return stream << to_string(x); }

std::string to_string(const ParameterStore& params) {
  const std::vector<Parameter> state = params.state();
  size_t width = std::string_view("name").size();
  for (const Parameter& p : state) width = std::max(width, p.name.size());
  std::string text = fmt::format("{:{}}  {:20}{:>12}\n", "name", width, "shape", "elements");
  int64_t trainable = 0;
  int64_t frozen = 0;
  int64_t bytes = 0;
  for (const auto& [name, x, aliases] : state) {
    const bool is_parameter = detail::Access::is_parameter(x);
    if (is_parameter && x.is_tracked()) {
      trainable += x.numel();
    } else if (is_parameter) {
      frozen += x.numel();
    }
    const kernels::EncodedMatrix* encoded = kernels::EncodedMatrix::of(x);
    bytes += encoded ? std::ssize(encoded->bytes()) : x.numel() * element_size(x.dtype());
    text += fmt::format("{:{}}  {:20}{:12}", name, width, to_string(x.shape()), x.numel());
    if (!x.is_tracked()) text += is_parameter ? "  frozen" : "  buffer";
    if (encoded) text += fmt::format(" in {}", encoded->precision());
    if (!aliases.empty()) text += fmt::format("  also {}", fmt::join(aliases, ", "));
    text += '\n';
  }
  return text + fmt::format("{} weights to train and {} frozen; {:.2f} MiB in all", trainable, frozen,
                            static_cast<double>(bytes) / (1 << 20));
}

}  // namespace reel
