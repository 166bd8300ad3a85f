// The README's first page, as a user's program.
#include <reel/reel.h>

#include <cmath>

using namespace reel;

struct Tagger {  // a plain struct: no base class, no macro
  nn::Embedding embed;
  nn::LSTM lstm;
  nn::Linear out;

  Tagger(const Scope& scope, int64_t words, int64_t tags)
      : embed(scope / "embed", words, 32),
        lstm(scope / "lstm", 32, 64, {.bidirectional = true}),
        out(scope / "out", 128, tags) {}

  // ids [batch, time], lengths [batch] -> logits [batch, time, tags]
  Tensor operator()(const Tensor& ids, const Tensor& lengths) const { return out(lstm(embed(ids), lengths).output); }
};

bool train_a_step(const Tensor& ids, const Tensor& lengths, const Tensor& tags) {
  ParameterStore params({.seed = 1});
  Tagger model(params.root(), 1000, 12);
  optim::Adam adam(params, {.lr = 1e-3});

  Tape tape;                                               // records on this thread until it goes out of scope
  Tensor loss = cross_entropy(model(ids, lengths), tags);  // classes on the last axis
  adam.step(tape.backward(loss));                          // gradients are a value: there is no zero_grad to forget
  save(params, "tagger.safetensors");                      // and load(params, path)

  GradcheckReport report = gradcheck([&] { return cross_entropy(model(ids, lengths), tags); }, params);
  fmt::print("{}\n", report);  // a failure names the op, the parameter and both values

  load(params, "tagger.safetensors");
  return report.ok() && cross_entropy(model(ids, lengths), tags).item<float>() < loss.item<float>();
}

bool differentiate() {
  Tape tape;
  Tensor x = tape.watch(tensor<float>({1, 2, 3, 4}, {2, 2}));  // values (a list or a std::vector), then shape
  Tensor y = sum(softmax(matmul(transpose(x, 0, 1), x) + 1.0, -1) * sigmoid(expand(x, {3, 2, 2})));
  std::vector<float> dx = tape.backward(y)[x].to_vector<float>();  // also y.item<float>(), zeros({2, 3}), ones({2})

  const std::vector<float> from_pytorch{0.0101732F, 0.3179033F, -0.0164050F, 0.0777494F};
  return max(abs(tensor(dx) - tensor(from_pytorch))).item<float>() < 1e-5;
}

int main() try {
  const Tensor ids = tensor<int64_t>({5, 17, 999, 4, 8, 0}, {2, 3}), lengths = tensor<int64_t>({3, 2});
  const Tensor tags = tensor<int64_t>({1, 11, 3, 0, 7, -100}, {2, 3});
  return train_a_step(ids, lengths, tags) && differentiate() ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print("{}\n", error.what());
  return 1;
}
