#include <reel/models/search/decoding.h>

namespace reel::search {

Decoder Decoder::of_steps(Step step, Reorder reorder) { return Decoder(Calls{std::move(step), std::move(reorder)}); }

Decoder Decoder::uncached(const Request& request, NextScores next_scores) {
  struct Rows {
    std::vector<int64_t> sentences;
    std::vector<std::vector<int64_t>> tokens;
  };
  const auto rows = std::make_shared<Rows>();
  for (const Sentence& sentence : request.sentences) {
    rows->sentences.push_back(std::ssize(rows->sentences));
    rows->tokens.push_back(sentence.prompt);
    if (!sentence.prompt.empty()) rows->tokens.back().pop_back();  // the first step brings it
  }
  const auto step = [rows, next_scores = std::move(next_scores)](const Tensor& tokens, bool) {
    const std::vector<int64_t> latest = tokens.to_vector<int64_t>();
    for (size_t row = 0; row < latest.size(); ++row) rows->tokens.at(row).push_back(latest[row]);
    return next_scores(rows->sentences, rows->tokens);
  };
  const auto reorder = [rows](const Selection& selection) {
    Rows kept;
    for (int64_t row : selection.rows.to_vector<int64_t>()) {
      kept.sentences.push_back(rows->sentences[row]);
      kept.tokens.push_back(rows->tokens[row]);
    }
    *rows = std::move(kept);
  };
  return of_steps(step, reorder);
}

}  // namespace reel::search
