#include <reel/models/bert/inputs.h>
#include <reel/models/text/internal/unicode.h>
#include <reel/reel.h>

namespace reel::bert {
namespace {

using Ids = std::vector<int64_t>;

/// Shortens the longer of two sentences, a token at a time, until they have `room` together.
void truncate_pair(Ids& first, Ids& second, size_t room, bool at_start) {
  const bool is_second_longer = second.size() >= first.size();
  size_t first_size = first.size();
  size_t second_size = second.size();
  while (first_size + second_size > room) {
    const bool shortens_first = first_size > second_size || (first_size == second_size && is_second_longer);
    size_t& size = shortens_first ? first_size : second_size;
    --size;
  }
  for (const auto& [ids, size] : {std::pair(&first, first_size), std::pair(&second, second_size)}) {
    if (at_start) ids->erase(ids->begin(), ids->end() - static_cast<ptrdiff_t>(size));
    ids->resize(size);
  }
}

/// A pretrained tokenizer knows its own way.
text::Framed frame(const text::Tokenizer& tokenizer, const Ids& first, const Ids* second) {
  text::Framed framed = tokenizer.frame(first, second);
  if (tokenizer.is_pretrained()) return framed;
  framed.ids.insert(framed.ids.begin(), tokenizer.controls().start);
  framed.segments.insert(framed.segments.begin(), 0);
  return framed;
}

}  // namespace

Batch make_batch(const text::Tokenizer& tokenizer, const std::vector<Input>& inputs, int64_t max_length,
                 const BatchOptions& options) {
  const text::Controls& controls = tokenizer.controls();
  std::vector<Ids> rows, segments;
  for (const Input& input : inputs) {
    Ids first = tokenizer.encode(input.first);
    Ids second = tokenizer.encode(input.second.value_or(""));
    const Ids none;
    const int64_t control_tokens = std::ssize(frame(tokenizer, none, input.second ? &none : nullptr).ids);
    if (max_length < std::max<int64_t>(control_tokens, 3)) {
      throw Error("make_batch: a length of {} leaves no room for text", max_length);
    }
    const int64_t length = std::ssize(first) + std::ssize(second) + control_tokens;
    if (length > max_length && !options.truncate) {
      throw Error(
          "the text that starts '{}' has {} tokens, and the model reads {}; cut it into parts, or add {{.truncate = "
          "true}} to leave out the rest",
          text::head(input.first, 40), length, max_length);
    }
    truncate_pair(first, second, max_length - control_tokens, tokenizer.truncates_start());
    text::Framed row = frame(tokenizer, first, input.second ? &second : nullptr);
    rows.push_back(std::move(row.ids));
    segments.push_back(std::move(row.segments));
  }
  const auto [ids, lengths] = optim::pad_sequences(rows, controls.pad);
  return {ids, lengths, optim::pad_sequences(segments).ids};
}

Masked mask_words(const Batch& batch, const text::Tokenizer& tokenizer, Generator& generator, double rate) {
  if (!(rate >= 0 && rate <= 1)) throw Error("mask_words: the rate must be from 0 to 1, not {}", rate);
  const Tensor& ids = batch.ids;
  const text::Controls& controls = tokenizer.controls();
  const Tensor is_word = (ids != controls.pad) & (ids != controls.start) & (ids != controls.end);
  const Tensor lot = where(is_word, rand(ids.shape(), generator), 1),
               other = randint(0, tokenizer.size(), ids.shape(), generator);
  const Tensor shown = where(lot < 0.8 * rate, controls.mask, where(lot < 0.9 * rate, other, ids));
  return {{shown, batch.lengths, batch.segments}, where(lot < rate, ids, CrossEntropyOptions().ignore_index)};
}

}  // namespace reel::bert
