#include <reel/optim/internal/events.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "testing.h"

namespace {

using optim::Ending;
using optim::FitOptions;
using optim::RunFolder;

/// One weight, which each step lowers by 1. An epoch is one step, and validation reads the next of some figures.
struct Countdown {
  ParameterStore params;
  Tensor w = params.root().parameter("w", {}, init::constant(0));
  optim::SGD sgd{params, {.lr = 1}};
  optim::Task<int> task{[](Generator&) { return std::vector{0}; }, [this](int) { return optim::Loss{w * 1}; }};

  optim::FitReport fit(const std::vector<double>& figures, const FitOptions& options,
                       const RunFolder* folder = nullptr) {
    task.validate = [&] { return optim::Figures{{"loss", figures.at(static_cast<size_t>(-w.item<double>()) - 1)}}; };
    return optim::fit(params, sgd, task, options, folder);
  }
};

/// A regression with all that a run has to remember: dropout, moments, a schedule, an order, and the best so far.
struct Regression {
  ParameterStore params{{.seed = 3}};
  nn::Linear layer{params.root(), 6, 2};
  optim::Adam adam{params, {.lr = 0.3, .schedule = optim::linear_decay(40)}};
  Generator generator;
  Tensor x = randn({14, 6}, generator), y = randn({14, 2}, generator);

  optim::FitReport fit(FitOptions options, const RunFolder* folder) {
    const auto error = [&](const Ids& rows) {
      return mean(square(layer(dropout(index_select(x, 0, tensor(rows)), 0.3)) - index_select(y, 0, tensor(rows))));
    };
    const optim::Task<Ids> task{
        .batches = [](Generator& order) { return optim::batches_by_length(Ids(13, 1), {.rows = 3}, &order); },
        .loss = [&](const Ids& rows) -> optim::Loss {
          return {error(rows), static_cast<double>(rows.size()), {{"norm", norm(layer.weight)}}};
        },
        .validate =
            [&] {
              return optim::Figures{{"loss", error({13}).item<double>()}};
            }};
    options.epochs = 8, options.accumulate = 2, options.validate_every = 2, options.average = 2, options.patience = 6;
    options.log_every = 3, options.save_every = 5;
    return optim::fit(params, adam, task, options, folder);
  }

  std::vector<float> bits() const { return cat({flatten(layer.weight), layer.bias}).to_vector<float>(); }
};

/// Without their times.
std::vector<nlohmann::json> log_of(const RunFolder& folder) {
  std::istringstream file(read_file(folder.path() + "/log.jsonl"));
  std::vector<nlohmann::json> lines;
  for (std::string line; std::getline(file, line);) lines.emplace_back(nlohmann::json::parse(line)).erase("seconds");
  return lines;
}

}  // namespace

TEST_CASE_METHOD(Countdown, "a run whose folder another has taken stops at its next save and leaves the folder alone") {
  const Scratch scratch;
  std::optional<RunFolder> first(scratch / "run"), second;
  const auto replace_folder = [&](const optim::Progress&) {
    std::filesystem::remove_all(scratch / "run");
    second.emplace(scratch / "run");
  };
  CHECK_THROWS_WITH(fit({1}, {.epochs = 1, .on_step = replace_folder}, &*first), Says("was removed or replaced"));
  first.reset();
  CHECK_FALSE(second->has_checkpoint());
  CHECK_THROWS_WITH(RunFolder(scratch / "run"), Says("another run"));
}

TEST_CASE_METHOD(Countdown, "overwriting removes a run only once the new one has its first loss") {
  const Scratch scratch;
  const RunFolder folder(scratch / "run");
  fit({1}, {.epochs = 1}, &folder);
  const std::string model = scratch.write("run/model", "old");
  task.files = {"model"};
  CHECK_THROWS(fit({1, 1}, {.epochs = 1, .average = 0, .overwrite = true}, &folder));
  const auto loss = std::exchange(task.loss, [](int) -> optim::Loss { throw Error("no loss"); });
  CHECK_THROWS(fit({1, 1}, {.epochs = 1, .overwrite = true}, &folder));
  CHECK((folder.has_checkpoint() && read_file(model) == "old"));
  task.loss = loss;
  CHECK(fit({1, 1}, {.epochs = 1, .overwrite = true}, &folder).progress.step == 1);
  CHECK_FALSE(std::filesystem::exists(model));
}

TEST_CASE_METHOD(Countdown, "a run ends with its best weights in either direction") {
  task.maximize = GENERATE(false, true);
  const optim::FitReport report = fit({5, 2, not_a_number, 9, 4}, {.epochs = 5});
  CHECK(report.ending == Ending::complete);
  CHECK(report.kept == Ids{task.maximize ? 4 : 2});
  CHECK(report.metric == (task.maximize ? 9 : 2));
  CHECK_THAT(w, Near({task.maximize ? -4.0 : -2.0}));
}

TEST_CASE_METHOD(Countdown, "a run ends early once its patience is spent") {
  const optim::FitReport report = fit({5, 6, 4, 7, 4, 1, 1}, {.epochs = 7, .patience = 2});
  CHECK(report.ending == Ending::out_of_patience);
  CHECK(report.progress.step == 5);
}

TEST_CASE_METHOD(Countdown, "averaging takes the mean of the best weights or without validation of the last") {
  SECTION("best") {
    CHECK(fit({3, 9, 1, 9, 2, 9}, {.epochs = 6, .average = 3}).kept == Ids{1, 3, 5});
    CHECK_THAT(w, Near({-3}));
  }
  SECTION("not if the mean is worse") { CHECK(fit({1, 9, 3}, {.epochs = 3, .average = 2}).kept == Ids{1}); }
  SECTION("last") {
    optim::fit(params, sgd, task, {.epochs = 6, .average = 2});
    CHECK_THAT(w, Near({-5.5}));
  }
}

TEST_CASE_METHOD(Countdown, "accumulation weighs each batch by its tokens") {
  task.batches = [](Generator&) { return std::vector{1, 3}; };
  task.loss = [&](int tokens) { return optim::Loss{(w + 1) * (tokens == 1 ? 4 : 0), static_cast<double>(tokens)}; };
  double loss = 0;
  optim::fit(params, sgd, task,
             {.epochs = 1, .accumulate = 2, .on_step = [&](auto& progress) { loss = progress.loss; }});
  CHECK(loss == 1);
  CHECK_THAT(w, Near({-1}));
}

TEST_CASE_METHOD(Countdown, "a time budget pauses a run and the checkpoint has the last weights beside the best") {
  const Scratch scratch;
  const RunFolder folder(scratch / "run");
  CHECK(optim::fit(params, sgd, task, {.epochs = INT32_MAX, .seconds = 0.01}).ending == Ending::out_of_time);

  Countdown other;
  std::vector<double> saved;
  other.task.save = [&] { saved.push_back(other.w.item<double>()); };
  other.fit({3, 1, 2, 4}, {.epochs = 4, .save_every = 1}, &folder);
  CHECK(saved == std::vector<double>{-1, -2, -2, -2});
  load(params, scratch / "run/checkpoint.safetensors", {.allow_extra = {RunFolder::state_prefix}});
  CHECK_THAT(w, Near({-4}));
}

TEST_CASE_METHOD(Countdown, "a run that diverges or is badly described is an error") {
  CHECK_THROWS_WITH(fit({}, {}), Says("epochs", "steps"));
  CHECK_THROWS_WITH(fit({inf}, {.epochs = 1}), Says("diverged", "loss"));
  task.metric = "bleu";
  CHECK_THROWS_WITH(fit({1, 1}, {.epochs = 1}), Says("bleu"));
  task.validate = {};
  task.loss = [&](int) { return optim::Loss{w * inf}; };
  CHECK_THROWS_WITH(optim::fit(params, sgd, task, {.steps = 1000}), Says("diverged", "20 steps"));
}

TEST_CASE("a run that is paused or fails at any step goes on to the same bits and the same log") {
  const Scratch scratch;
  const RunFolder whole_folder(scratch / "whole");
  Regression whole;
  const optim::FitReport expected = whole.fit({}, &whole_folder);
  REQUIRE(expected.ending == Ending::out_of_patience);

  const bool fails = GENERATE(false, true);
  for (int64_t at = 1; at < expected.progress.step; ++at) {
    INFO("stopped at step " << at);
    const RunFolder folder(scratch / std::to_string(at));
    bool is_time = false;
    FitOptions first{.should_pause = [&] { return is_time; }};
    first.on_step = [&](const optim::Progress& progress) {
      is_time = progress.step == at;
      if (is_time && fails) throw Error("a crash");
    };
    if (fails) {
      CHECK_THROWS_WITH(Regression().fit(first, &folder), "a crash");
    } else {
      CHECK(Regression().fit(first, &folder).ending == Ending::paused);
    }
    Regression second;
    int64_t steps = 0;
    CHECK(second.fit({.on_step = [&](auto&) { ++steps; }}, &folder).kept == expected.kept);
    CHECK(steps == expected.progress.step - (fails ? (at - 1) / 5 * 5 : at));
    CHECK(second.bits() == whole.bits());
    CHECK(log_of(folder) == log_of(whole_folder));
  }
  CHECK(log_of(whole_folder).at(1).contains("norm"));
}

TEST_CASE("a checkpoint that is damaged or of another run is refused by name") {
  const Scratch scratch;
  const RunFolder folder(scratch / "run");
  Regression().fit({}, &folder);
  CHECK_THROWS_WITH(Regression().fit({.seed = 2}, &folder), Says("checkpoint.safetensors", "seed = 1", "2"));
  const std::string bytes = read_file(scratch / "run/checkpoint.safetensors");
  for (size_t at : {bytes.find("since_best") + 13, bytes.size() - 1}) {
    std::string altered = bytes;
    altered[at] ^= 1;
    scratch.write("run/checkpoint.safetensors", altered);
    CHECK_THROWS_WITH(Regression().fit({}, &folder), Says("checkpoint.safetensors", "checksum"));
  }
  folder.clear();
  CHECK(Regression().fit({.seed = 2}, &folder).progress.step > 0);
}

TEST_CASE("a folder serves one run at a time and is rid of what a killed write left") {
  const Scratch scratch;
  const std::string partial = scratch.write("run/checkpoint.safetensors.7-0.reel-partial", "x");
  {
    const RunFolder first(scratch / "run");
    CHECK_THROWS_WITH(RunFolder(scratch / "run"), Says("another run", "run"));
    CHECK_THROWS_WITH(RunFolder(scratch / "run"), Says("another run"));
  }
  CHECK_NOTHROW(RunFolder(scratch / "run"));
  CHECK_FALSE(std::filesystem::exists(partial));
}

TEST_CASE("a run leaves another program's log alone") {
  const Scratch scratch;
  const std::string path = scratch.write("run/log.jsonl", "{}\n");
  const RunFolder folder(scratch / "run");
  CHECK_THROWS_WITH(Regression().fit({}, &folder), Says("log.jsonl", "not the log of a run"));
  CHECK(read_file(path) == "{}\n");
}

TEST_CASE("an event file starts with the record that TensorBoard's own tests have") {
  using namespace std::string_literals;
  const auto time = std::bit_cast<double>(0x41d7d69938800000);
  CHECK(optim::events::first_record(time) ==
        "\x18\0\0\0\0\0\0\0\xa3\x7f\x4b\x22\x09\0\0\x80\x38\x99\xd6\xd7\x41\x1a\x0d"s +
            "brain.Event:2\x12\x4b\x36\xab");
}

TEST_CASE("buffers and a task's own state are resumed with the run") {
  const Tensor x = cast(noise({6, 2}), DType::f32);
  const auto run = [&](int64_t steps, const RunFolder* folder) {
    ParameterStore params;
    const nn::BatchNorm norm(params.root(), 2);
    optim::RMSprop optimizer(params, {.momentum = 0.5, .centered = true});
    optim::MovingAverage average(params, 0.5);
    optim::Plateau plateau(optimizer, {.patience = 2});
    optim::Task<int> task{[](Generator&) { return std::vector{0}; },
                          [&](int) { return optim::Loss{sum(exp(norm(x)))}; }};
    task.state = average.state();
    task.state.merge(plateau.state());
    const auto on_step = [&](const optim::Progress&) { average.update(), plateau.step(1); };
    optim::fit(params, optimizer, task, {.steps = steps, .on_step = on_step}, folder);
    return cat({norm.weight, norm.running_mean, task.state.at("average.weight"), f32({optimizer.lr()})});
  };
  const Scratch scratch;
  const RunFolder folder(scratch / "run");
  run(3, &folder);
  CHECK_THAT(run(6, &folder), Near(run(6, nullptr), 0));
}
