// A new architecture: GRUs with dot-product attention, written as one function. The program is the whole of the
// reel-seq2seq command:
//
//     gru train --train pairs.tsv --out model --hidden 128 --set embedding=64
//     gru translate --model model < test.de
#include <reel/command.h>
#include <reel/reel.h>

using namespace reel;

struct GRUModel : seq2seq::SimpleModel {
  GRUModel(const Scope& scope, const seq2seq::Settings& settings)
      : embedding_size(settings.size("embedding", 128)),
        hidden(settings.size("hidden", 256)),
        dropout_rate(settings.get("dropout", 0.2)),
        source_table(scope / "source_table", settings.size("source_vocab"), embedding_size),
        target_table(scope / "target_table", settings.size("target_vocab"), embedding_size),
        encoder(scope / "encoder", embedding_size, hidden),
        decoder(scope / "decoder", embedding_size, hidden),
        out(scope / "out", 2 * hidden, settings.size("target_vocab")) {}

  Output forward(const optim::Sequences& source, const optim::Sequences& inputs) const override {
    const auto [memory, last] = encoder(dropout(source_table(source.ids), dropout_rate), source.lengths);
    const Tensor states = decoder(dropout(target_table(inputs.ids), dropout_rate), inputs.lengths, last).output;
    const Tensor is_real = unsqueeze(length_mask(source.lengths, memory.size(1)), 1);
    const auto [context, weights] = attention(states, memory, memory, {.mask = is_real});
    return {out(dropout(cat({states, context}, 2), dropout_rate)), weights};
  }

  int64_t embedding_size, hidden;
  double dropout_rate;
  nn::Embedding source_table, target_table;
  nn::GRU encoder, decoder;
  nn::Linear out;
};

int main(int argc, char** argv) { return seq2seq::run_command(argc, argv, {seq2seq::family_of<GRUModel>("gru")}); }
