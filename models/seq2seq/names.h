#pragma once

#include <reel/core/precision.h>
#include <reel/models/seq2seq/recurrent.h>
#include <reel/models/seq2seq/transformer.h>
#include <reel/models/text/tokenizer.h>

#include <map>
#include <string>

// The words for a model's choices, on the command line and in config.json.
namespace reel::seq2seq {

const std::map<std::string, std::optional<nn::Score>>& attention_names();
const std::map<std::string, Positions>& position_names();
const std::map<std::string, Precision>& precision_names();
const std::map<std::string, text::Tokens>& token_names();

}  // namespace reel::seq2seq
