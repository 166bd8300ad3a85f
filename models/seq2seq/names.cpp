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

const std::map<std::string, Precision>& precision_names() {
  using enum Precision;
  static const std::map<std::string, Precision> names{{"f32", f32}, {"bf16", bf16}, {"int8", int8}, {"int4", int4}};
  return names;
}

const std::map<std::string, text::Tokens>& token_names() {
  static const std::map<std::string, text::Tokens> names{
      {"subword", text::Tokens::subword}, {"char", text::Tokens::character}, {"word", text::Tokens::word}};
  return names;
}

}  // namespace reel::seq2seq
