#include <reel/models/seq2seq/names.h>

namespace reel::seq2seq {

const std::map<std::string, std::optional<nn::Score>>& attention_names() {
  static const std::map<std::string, std::optional<nn::Score>> names{
      {"dot", nn::Score::dot}, {"general", nn::Score::general}, {"concat", nn::Score::concat}, {"none", std::nullopt}};
  return names;
}

const std::map<std::string, Positions>& position_names() {
  static const std::map<std::string, Positions> names{
      {"sinusoidal", Positions::sinusoidal}, {"learned", Positions::learned}, {"relative", Positions::relative}};
  return names;
}

const std::map<std::string, text::Tokens>& token_names() {
  static const std::map<std::string, text::Tokens> names{
      {"subword", text::Tokens::subword}, {"char", text::Tokens::character}, {"word", text::Tokens::word}};
  return names;
}

}  // namespace reel::seq2seq
