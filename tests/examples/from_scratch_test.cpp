#include <reel/models/seq2seq/recurrent.h>

#include "testing.h"

namespace example {
#include "../../examples/attention_from_scratch.cpp"  // NOLINT(bugprone-suspicious-include): the example is one file
}

namespace {

const std::vector<Ids> sources{{4, 9, 29, 3}, {7, 3}}, targets{{2, 8, 3}, {2, 29, 9, 4, 3}};

}  // namespace

TEST_CASE("the from-scratch model gives the dot preset's loss on the same weights") {
  const Scratch scratch;
  ParameterStore mine({.seed = 1, .dtype = DType::f64}), presets({.seed = 2, .dtype = DType::f64});
  const example::Seq2Seq from_scratch(mine.root(), 4, 8, 2);
  seq2seq::RecurrentConfig config = seq2seq::dot_preset(8);
  config.source_vocab = config.target_vocab = example::vocab;
  const seq2seq::Recurrent preset(presets.root(), config);
  for (const Parameter& p : mine.parameters()) p.value.assign(noise(p.value.shape()));
  save(mine, scratch / "weights");
  load(presets, scratch / "weights");
  const auto source = optim::pad_sequences(sources), target = optim::pad_sequences(targets);
  CHECK_THAT(preset.loss(source, target), Near(from_scratch.loss(source.ids, target.ids), 1e-12));
}

TEST_CASE("gradcheck fails a seq2seq whose attention weights are detached") {
  ParameterStore params({.dtype = DType::f64});
  const example::Seq2Seq model(params.root(), 2, 4, 2);
  const Tensor source = optim::pad_sequences(sources).ids, target = optim::pad_sequences(targets).ids;
  CHECK_THAT(gradcheck([&] { return model.loss(source, target); }, params), Passes());

  const auto broken = [&] {
    const Tensor memory = model.encode(source), states = model.decode(slice(target, 1, 0, -1));
    const Tensor weights = detach(example::Seq2Seq::attention_weights(states, memory, source));
    return cross_entropy(model.logits(states, memory, weights), slice(target, 1, 1), {.ignore_index = 0});
  };
  CHECK_THAT(to_string(gradcheck(broken, params)), Says("failed", "encoder.weight_hh_l1", "decoder.weight_hh_l1"));
}
