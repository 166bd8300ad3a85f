#include <reel/models/seq2seq/internal/alignment.h>
#include <reel/models/text/unicode.h>
#include <reel/ops/sort.h>
#include <reel/reel.h>

namespace reel::seq2seq {
namespace {

struct Characters {
  std::vector<std::string> tokens;
  std::vector<int64_t> places;  ///< where each of the old tokens went

  explicit Characters(const std::vector<std::string>& old) {
    for (const std::string& token : old) {
      const bool goes_on =
          !tokens.empty() && !text::is_utf8(tokens.back()) && !token.empty() && (token[0] & 0xC0) == 0x80;
      (goes_on ? tokens.back() : tokens.emplace_back()) += token;
      places.push_back(std::ssize(tokens) - 1);
    }
    for (std::string& token : tokens) {
      if (!text::is_utf8(token)) token = "\uFFFD";
    }
  }

  /// Adds up the slices of `x` along `dim` that went to one place.
  Tensor sum(const Tensor& x, int64_t dim) const {
    const Shape shape = dim == 0 ? Shape{std::ssize(tokens), x.size(1)} : Shape{x.size(0), std::ssize(tokens)};
    return index_add(zeros(shape, x.type()), dim, tensor(places), x);
  }
};

}  // namespace

Alignment align(std::vector<std::string> source, std::vector<std::string> target, const Tensor& attention,
                const Translator::Parts& parts) {
  const int64_t count = attention.size(1) - 1;
  source.resize(count);
  source.push_back(parts.source->token(parts.source->controls().end));
  const Tensor order =
      cat({parts.reverse_source ? arange(count - 1, -1, -1) : arange(count), arange(count, count + 1)});
  return {std::move(source), std::move(target), index_select(attention, 1, order)};
}

std::string attended_word(const Alignment& alignment, int64_t row, const Translator::Parts& parts) {
  const int64_t count = std::ssize(alignment.source) - 1;
  auto first = argmax(slice(select(alignment.weights, 0, row), 0, 0, count), 0).item<int64_t>();
  if (parts.source->rules().kind != text::Tokens::subword) return alignment.source[first];
  while (first > 0 && !alignment.source[first].starts_with(' ')) --first;
  std::string word = alignment.source[first];
  while (++first < count && !alignment.source[first].starts_with(' ')) word += alignment.source[first];
  return text::is_utf8(word) ? text::trim(word) : "\uFFFD";
}

Alignment with_whole_characters(const Alignment& alignment) {
  Characters source(alignment.source), target(alignment.target);
  const Tensor counts = target.sum(ones({alignment.weights.size(0), 1}), 0);
  const Tensor weights = target.sum(source.sum(alignment.weights, 1), 0) / counts;
  return {std::move(source.tokens), std::move(target.tokens), weights};
}

}  // namespace reel::seq2seq
