#include <reel/models/bert/inputs.h>
#include <reel/reel.h>

namespace reel::bert {

Batch make_batch(const text::Tokenizer& tokenizer, const std::vector<Input>& inputs, int64_t max_length) {
  if (max_length < 3) throw Error("make_batch: a length of {} leaves no room for text", max_length);
  const text::Controls& controls = tokenizer.controls();
  std::vector<std::vector<int64_t>> rows, segments;
  for (const Input& input : inputs) {
    std::vector<int64_t> first = tokenizer.encode(input.first), second = tokenizer.encode(input.second.value_or(""));
    const bool is_second_longer = second.size() >= first.size();
    while (std::ssize(first) + std::ssize(second) + (input.second ? 3 : 2) > max_length) {
      (first.size() > second.size() || (first.size() == second.size() && is_second_longer) ? first : second).pop_back();
    }
    std::vector<int64_t>& row = rows.emplace_back(1, controls.start);
    row.insert(row.end(), first.begin(), first.end());
    row.push_back(controls.end);
    segments.emplace_back(row.size(), 0);
    row.insert(row.end(), second.begin(), second.end());
    if (input.second) row.push_back(controls.end);
    segments.back().resize(row.size(), 1);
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
