// What speed rests on and needs no clock to check.
#include <reel/models/seq2seq/recurrent.h>

#include "handwritten.h"
#include "testing.h"

namespace {

seq2seq::RecurrentConfig tiny(int64_t hidden) {
  seq2seq::RecurrentConfig config = seq2seq::luong_preset(hidden);
  config.source_vocab = config.target_vocab = 20;
  return config;
}

optim::Sequences random_batch(int64_t rows, int64_t shift, Generator& generator) {
  std::vector<Ids> ids(rows);
  for (int64_t row = 0; row < rows; ++row) {
    ids[row] = randint(4, 20, {2 + (shift + row) % 5}, generator).to_vector<int64_t>();
  }
  return optim::pad_sequences(ids);
}

}  // namespace

TEST_CASE("the benchmark's handwritten model gives the luong preset's loss and gradients") {
  const Scratch scratch;
  ParameterStore mine({.dtype = DType::f64}), presets({.seed = 1, .dtype = DType::f64});
  const bench::Handwritten handwritten(mine.root(), tiny(8));
  const seq2seq::Recurrent preset(presets.root(), tiny(8));
  save(mine, scratch / "weights");
  load(presets, scratch / "weights");
  Generator generator;
  const auto source = random_batch(4, 0, generator), target = random_batch(4, 3, generator);
  Tape tape;
  const Tensor loss = handwritten.loss(source, target, 0.1), expected = preset.loss(source, target, 0.1);
  CHECK_THAT(loss, Near(expected, 1e-12));
  const Gradients gradients = tape.backward(loss + expected);
  for (const Parameter& p : mine.parameters()) {
    CHECK_THAT(gradients[p.value], Near(gradients[presets[p.name]], 1e-12));
  }
}

TEST_CASE("memory is flat over ten thousand steps of varying shapes") {
  ParameterStore params;
  const seq2seq::Recurrent model(params.root(), tiny(8));
  optim::Adam adam(params);
  Generator generator;
  const auto train = [&](int64_t steps) {
    for (int64_t step = 0; step < steps; ++step) {
      const Ids sizes = randint(1, 6, {3}, generator).to_vector<int64_t>();
      const auto source = random_batch(sizes[0], sizes[1], generator);
      const auto target = random_batch(sizes[0], sizes[2], generator);
      const Training training(generator);
      Tape tape;
      adam.step(tape.backward(model.loss(source, target)));
    }
    return memory_stats();
  };
  set_memory_cache_limit(int64_t{1} << 30);  // empties the cache
  const MemoryStats early = train(2000), late = train(8000);
  CHECK(late.live_bytes + late.cached_bytes <= (early.live_bytes + early.cached_bytes) * 101 / 100);
}
