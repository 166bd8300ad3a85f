// What `fit` makes of a folder that holds another run.
#include "testing.h"

namespace {

/// The program of docs/training.md, as each run of it starts.
struct Classifier {
  Generator generator;
  Tensor x = randn({100, 4}, generator), y = argmax(x, 1), dev_y = y;
  ParameterStore params;
  nn::Linear model{params.root(), 4, 4};
  double penalty = 0;
  optim::Task<Tensor> task{
      .batches = [](Generator& order) { return chunk(randperm(80, order), 5); },
      .loss =
          [this](const Tensor& rows) {
            return optim::Loss{cross_entropy(model(index_select(x, 0, rows)), index_select(y, 0, rows)) +
                               penalty * norm(model.weight)};
          },
      .validate =
          [this] {
            return optim::Figures{{"accuracy", sum(slice(argmax(model(x), 1) == dev_y, 0, 80)).item<double>() / 20}};
          },
      .metric = "accuracy",
      .maximize = true};

  optim::FitReport fit(const Scratch& scratch, const optim::AdamOptions& adam, const optim::FitOptions& options) {
    optim::Adam optimizer(params, adam);
    const optim::RunFolder folder(scratch / "run");
    return optim::fit(params, optimizer, task, options, &folder);
  }
};

}  // namespace

TEST_CASE("fit refuses to go on with other labels") {
  const Scratch scratch;
  Classifier first;
  first.fit(scratch, {.lr = 0.1}, {.epochs = 5});
  Classifier anew;
  for (Classifier* again : {&anew, &first}) {
    again->y = 3 - again->y;
    CHECK_THROWS_WITH(again->fit(scratch, {.lr = 0.1}, {.epochs = 5}),
                      Says("checkpoint.safetensors", "labels", "folder.clear()"));
  }
}

TEST_CASE("a refusal leaves the model and the optimizer as they were") {
  const Scratch scratch;
  Classifier().fit(scratch, {.lr = 0.1}, {.epochs = 2});
  Classifier again;
  optim::Adam adam(again.params, {.lr = 0.2});
  const optim::RunFolder folder(scratch / "run");
  CHECK_THROWS(optim::fit(again.params, adam, again.task, {.epochs = 4}, &folder));
  CHECK_THAT(again.model.weight, Near(Classifier().model.weight, 0));
  CHECK(adam.steps() == 0);
  CHECK(adam.lr() == 0.2);
}

TEST_CASE("a batch need last only until the next epoch's are drawn") {
  const Scratch scratch;
  for (const int64_t epochs : {2, 4}) {
    Classifier run;
    Tensor order;
    run.task.batches = [&](Generator& generator) {
      order = randperm(80, generator);
      return chunk(arange(80), 5);
    };
    run.task.loss = [&, plain = run.task.loss](const Tensor& places) { return plain(index_select(order, 0, places)); };
    CHECK(run.fit(scratch, {.lr = 0.1}, {.epochs = epochs}).progress.step == 5 * epochs);
  }
}

TEST_CASE("fit refuses other labels after a run that was cut off") {
  const Scratch scratch;
  const auto cut_off = [](const optim::Progress& progress) {
    if (progress.step == 8) throw std::runtime_error("cut off");
  };
  CHECK_THROWS_WITH(Classifier().fit(scratch, {.lr = 0.1}, {.epochs = 5, .save_every = 3, .on_step = cut_off}),
                    "cut off");
  Classifier other;
  other.y = 3 - other.y;
  CHECK_THROWS_WITH(other.fit(scratch, {.lr = 0.1}, {.epochs = 5}), Says("labels"));
  CHECK(Classifier().fit(scratch, {.lr = 0.1}, {.epochs = 5}).progress.step == 25);
}

TEST_CASE("fit refuses to go on with other settings of the optimizer") {
  const Scratch scratch;
  Classifier().fit(scratch, {.lr = 0.1}, {.epochs = 2});
  CHECK_THROWS_WITH(Classifier().fit(scratch, {.lr = 0.001}, {.epochs = 4}), Says("lr = 0.1", "0.001"));
  CHECK_THROWS_WITH(Classifier().fit(scratch, {.lr = 0.1, .beta2 = 0.9}, {.epochs = 4}), Says("beta2 = 0.999"));
  CHECK_THROWS_WITH(Classifier().fit(scratch, {.lr = 0.1, .weight_decay = 1}, {.epochs = 4}), Says("weight_decay = 0"));
  CHECK(Classifier().fit(scratch, {.lr = 0.1}, {.epochs = 4}).progress.step == 20);
}

TEST_CASE("fit reports what its weights get on today's validation") {
  const Scratch scratch;
  const double before = Classifier().fit(scratch, {.lr = 0.1}, {.epochs = 20}).metric.value();
  Classifier again;
  again.dev_y = full_like(again.y, -1);
  CHECK(before > 0.8);
  CHECK(again.fit(scratch, {.lr = 0.1}, {.epochs = 20}).metric == 0);
}

TEST_CASE("fit goes on with a loss that is annealed or noisy") {
  const Scratch scratch;
  const bool is_noisy = GENERATE(false, true);
  Generator noise_source;
  for (const int64_t epochs : {2, 4}) {
    Classifier run;
    optim::FitOptions options{.epochs = epochs};
    if (is_noisy) {
      run.task.loss = [&, plain = run.task.loss](const Tensor& rows) {
        return optim::Loss{plain(rows).value + rand({}, noise_source)};
      };
    } else {
      options.on_step = [&](const optim::Progress& progress) {
        run.penalty = 0.01 * static_cast<double>(progress.step);
      };
    }
    CHECK(run.fit(scratch, {.lr = 0.1}, options).progress.step == 5 * epochs);
  }
}

TEST_CASE("fit asks which way a metric that is not a loss is better") {
  const Scratch scratch;
  Classifier run;
  run.task.maximize = {};
  CHECK_THROWS_WITH(run.fit(scratch, {}, {.epochs = 1}), Says("'accuracy'", ".maximize = true"));
  run.task.maximize = false;
  CHECK_NOTHROW(run.fit(scratch, {}, {.epochs = 1}));
}

TEST_CASE("fit stops on data with a NaN in some rows") {
  const Scratch scratch;
  Classifier run;
  slice(run.x, 0, 0, 4).assign(full({}, not_a_number));
  CHECK_THROWS_WITH(run.fit(scratch, {}, {.epochs = GENERATE(8, 32)}), Says("diverged", "not finite"));
}
