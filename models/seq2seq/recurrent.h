#pragma once

#include <reel/models/seq2seq/family.h>
#include <reel/nn/attention.h>
#include <reel/nn/embedding.h>
#include <reel/nn/linear.h>
#include <reel/nn/recurrent.h>

#include <optional>
#include <vector>

namespace reel::seq2seq {

enum class Decoder {
  plain,          ///< the LSTM reads the tokens alone, and its output attends
  input_feeding,  ///< it also reads the last attentional state (Luong, Pham and Manning 2015)
  bahdanau,  ///< its last output attends, it reads the context, and a maxout follows (Bahdanau, Cho and Bengio 2015)
};

/// The defaults are the model of Luong, Pham and Manning 2015.
struct RecurrentConfig {
  int64_t source_vocab = 0;
  int64_t target_vocab = 0;
  int64_t hidden = 256;
  int64_t layers = 1;

  /// 0 embeds tokens at the hidden size, and ties the output to the target's table. Any other size is reached through a
  /// linear map, on the way in and on the way out.
  int64_t embedding = 0;

  bool bidirectional = true;       ///< each direction of the encoder then has half of `hidden`
  bool start_from_encoder = true;  ///< if false, a decoder with attention starts from zeros
  Decoder decoder = Decoder::input_feeding;
  std::optional<nn::Score> attention = nn::Score::general;
  double dropout = 0.3;  ///< on embeddings, between layers, and on the attentional state
  int64_t window = 0;    ///< of local attention, on each side of the predicted position; 0 attends everywhere
};

/// A two-way encoder that starts the decoder, general scores, input feeding and a tied output.
RecurrentConfig luong_preset(int64_t hidden = 256);

/// Two one-way layers from zero states, dot scores, no input feeding, and embeddings of half the hidden size.
RecurrentConfig dot_preset(int64_t hidden = 256);

/// A two-way encoder that starts Bahdanau's decoder, concat scores and a tied output.
RecurrentConfig bahdanau_preset(int64_t hidden = 256);

Family recurrent_family();
Config to_config(const RecurrentConfig& config);

namespace detail {
class RecurrentDecoder;
}

/// An LSTM encoder and decoder, joined by attention.
class Recurrent : public Model {
 public:
  Recurrent(const Scope& scope, const RecurrentConfig& config);

  const RecurrentConfig& config() const { return config_; }

  Readout readout(const Sequences& source, const Sequences& target) const override;
  search::Decoder start(const Sequences& source) const override { return {*this, source}; }
  int64_t search_memory(const SearchSize& size) const override;

  struct State {
    nn::Memory memory;              ///< for each sentence
    std::vector<LSTMState> layers;  ///< for each row
    Tensor attentional;             ///< [rows, hidden]
  };

  // What search calls.
  State encode(const optim::Sequences& source) const;
  search::Prediction step(State& state, const Tensor& tokens) const;
  static State reorder(const State& state, const search::Selection& selection);

 private:
  /// ids [...] -> [..., hidden]
  struct Input {
    Input(const Scope& scope, const std::string& side, int64_t vocab, const RecurrentConfig& config);
    Tensor operator()(const Tensor& ids) const;

    nn::Embedding table;
    std::optional<nn::Linear> projection;
    double dropout_rate;
  };

  Tensor features(const Tensor& states) const;

  RecurrentConfig config_;
  Input source_, target_;
  nn::LSTM encoder_;
  std::shared_ptr<const detail::RecurrentDecoder> decoder_;
  std::vector<nn::Linear> out_;
};

}  // namespace reel::seq2seq
