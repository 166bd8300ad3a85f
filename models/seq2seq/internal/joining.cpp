#include <reel/models/seq2seq/internal/joining.h>
#include <reel/models/text/sentences.h>

#include <algorithm>

namespace reel::seq2seq {
namespace {

/// A combination of translations, up to one sentence.
struct Combination {
  double score = 0;
  size_t earlier = 0;  ///< its place among the combinations up to the sentence before
  size_t choice = 0;   ///< in this sentence's list
};

Translation joined(std::vector<Translation> sentences) {
  Translation line;
  std::vector<std::string> texts;
  for (const Translation& sentence : sentences) {
    texts.push_back(sentence.text);
    line.score += sentence.score;
    line.log_prob += sentence.log_prob;
    line.length += sentence.length;
    line.cut = line.cut || sentence.cut;
    line.unknown.insert(line.unknown.end(), sentence.unknown.begin(), sentence.unknown.end());
    line.guessed.insert(line.guessed.end(), sentence.guessed.begin(), sentence.guessed.end());
  }
  line.text = text::join_sentences(texts);
  line.sentences = std::move(sentences);
  return line;
}

std::vector<Combination> extended(const std::vector<Combination>& so_far, const std::vector<Translation>& list,
                                  size_t count) {
  std::vector<Combination> longer;
  for (size_t earlier = 0; earlier < so_far.size(); ++earlier) {
    // (earlier + 1) * (choice + 1) combinations are at least as good as this one, so most need not be looked at.
    for (size_t choice = 0; choice < list.size() && (earlier + 1) * (choice + 1) <= count; ++choice) {
      longer.push_back({so_far[earlier].score + list[choice].score, earlier, choice});
    }
  }
  std::ranges::stable_sort(longer, std::greater(), &Combination::score);
  longer.resize(std::min(longer.size(), count));
  return longer;
}

}  // namespace

std::vector<Translation> join_best(const std::vector<std::vector<Translation>>& lists, size_t count) {
  std::vector<std::vector<Combination>> stages{{Combination()}};
  for (const std::vector<Translation>& list : lists) stages.push_back(extended(stages.back(), list, count));
  std::vector<Translation> best;
  for (size_t rank = 0; rank < stages.back().size(); ++rank) {
    std::vector<Translation> sentences(lists.size());
    for (size_t i = lists.size(), place = rank; i > 0; --i) {
      const Combination& combination = stages[i][place];
      sentences[i - 1] = lists[i - 1][combination.choice];
      place = combination.earlier;
    }
    best.push_back(joined(std::move(sentences)));
  }
  return best;
}

std::vector<Translation> join_in_turn(const std::vector<std::vector<Translation>>& lists, size_t count) {
  std::vector<Translation> lines;
  for (size_t turn = 0; turn < count; ++turn) {
    std::vector<Translation> sentences;
    sentences.reserve(lists.size());
    for (const std::vector<Translation>& list : lists) sentences.push_back(list[std::min(turn, list.size() - 1)]);
    lines.push_back(joined(std::move(sentences)));
  }
  return lines;
}

}  // namespace reel::seq2seq
