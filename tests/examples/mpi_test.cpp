#ifdef REEL_MPI
#include <reel/models/seq2seq/recurrent.h>
#include <reel/models/seq2seq/transformer.h>
#include <reel/optim/mpi.h>

#include <random>

#include "shell.h"
#include "tiny_generators.h"

namespace {

struct Cluster : Shell {
  Cluster() {
    std::string pairs;
    for (int i = 100; i < 221; ++i) pairs += fmt::format("{}\t{}\n", i, 7 * i);
    scratch.write("pairs", pairs);
  }

  /// Open MPI leaks at its start, and two that start at once quarrel over one temporary folder.
  static std::string mpirun(int ranks) {
    return fmt::format(
        "env TMPDIR=\"$PWD\" ASAN_OPTIONS=detect_leaks=0 OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
        "mpirun --oversubscribe --bind-to none -n {} ",
        ranks);
  }

  /// Runs one of the hidden tests below on each rank.
  Outcome run_test(int ranks, const std::string& tag) const {
    return run(
        fmt::format("{} '{}' '{}'", mpirun(ranks), std::filesystem::read_symlink("/proc/self/exe").string(), tag));
  }

  static std::string training(const std::string& flags) {
    return "\"$REEL\" train --train pairs --out run --hidden 8 --batch 19 " + flags;
  }
};

/// 23 pairs of several lengths, in batches of 11, 11 and 1.
template <class Model, class Config>
NamedTensors trained(const Config& config, int64_t accumulate) {
  ParameterStore params({.seed = 1, .dtype = DType::f64});
  const Model model(params.root(), config);
  optim::Adam adam(params, {.lr = 0.01, .max_grad_norm = 1});
  const auto side = [](const Ids& rows, int64_t period) {
    std::vector<Ids> ids;
    for (int64_t row : rows) {
      Generator generator(row * period);
      ids.push_back(randint(0, 9, {2 + row % period}, generator).to_vector<int64_t>());
    }
    return optim::pad_sequences(ids);
  };
  const optim::Task<Ids> task{
      .batches = [](Generator& order) { return optim::batches_by_length(Ids(23, 1), {11}, &order); },
      .loss =
          [&](const Ids& rows) {
            const optim::Sequences target = side(rows, 5);
            return optim::Loss{model.loss(side(rows, 3), target), sum(target.lengths - 1).item<double>()};
          },
      .split = optim::deal};
  optim::fit(params, adam, task, {.steps = 10, .accumulate = accumulate});
  NamedTensors weights;
  for (const Parameter& p : params.parameters()) weights[p.name] = p.value;
  return weights;
}

}  // namespace

TEST_CASE("a rank ends with the weights that it gets alone", "[.rank_trains]") {
  const auto train_both = [] {
    return std::array{
        trained<seq2seq::Recurrent>(
            seq2seq::RecurrentConfig{.source_vocab = 9, .target_vocab = 9, .hidden = 8, .dropout = 0}, 1),
        trained<seq2seq::Transformer>(
            seq2seq::TransformerConfig{
                .source_vocab = 9, .target_vocab = 9, .hidden = 8, .layers = 1, .dropout = 0, .inner_dropout = 0},
            2)};
  };
  const auto alone = train_both();
  const optim::MPIGuard mpi;
  REQUIRE(optim::num_ranks() > 1);
  const auto together = train_both();
  for (size_t model : {0, 1}) {
    for (const auto& [name, weights] : alone[model]) {
      INFO(name);
      CHECK(max(abs(together[model].at(name) - weights)).item<double>() < 1e-9);
    }
  }
}

TEST_CASE("a rank leaves while the others wait for it", "[.rank_leaves]") {
  const optim::MPIGuard mpi;
  if (optim::rank() != 1) CHECK(optim::all_gather("").empty());
}

TEST_CASE_METHOD(Cluster, "two and three ranks end with the weights of one") {
  const int ranks = GENERATE(2, 3);
  const Outcome outcome = run_test(ranks, "[rank_trains]");
  INFO(outcome.out << outcome.err);
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out, Says("All tests passed"));
}

TEST_CASE_METHOD(Cluster, "a rank that leaves early ends the others") {
  const Outcome outcome = run_test(3, "[rank_leaves]");
  CHECK((outcome.status == 1 || outcome.status == 42));  // Catch2's for a failed test, in its older and newer versions
  CHECK_THAT(outcome.out, Says("rank 1 has left early"));
}

TEST_CASE_METHOD(Cluster, "an error on one rank ends them all with its message") {
  // Each rank reads a file of its own. Open MPI 5.0.7 crashes at its own way to tell ranks apart, a colon.
  const auto with_own_files = [&](int ranks, const std::string& flags) {
    return run("export REEL; " + mpirun(ranks) +
               "sh -c 'exec \"$REEL\" train --out run --hidden 8 --batch 19 --steps 2 " + flags +
               " own$OMPI_COMM_WORLD_RANK'");
  };
  REQUIRE(run("cp pairs own0; head -n 110 pairs >own1").status == 0);
  const Outcome unlike = with_own_files(2, "--train");
  CHECK(unlike.status == 1);
  CHECK_THAT(unlike.err, Says("the ranks differ"));

  REQUIRE(run("cp pairs own1").status == 0);
  const Outcome lacking = with_own_files(3, "--train pairs --dev");
  CHECK(lacking.status == 1);
  CHECK_THAT(lacking.err, Says("train: rank 2: ", "own2"));
}

TEST_CASE_METHOD(Cluster, "ranks divide their host's CPUs and report as one") {
  const std::string version = run("REEL_NUM_THREADS= reel --version").out;
  const int cpus = std::stoi(version.substr(version.rfind(", ") + 2));
  const Outcome outcome =
      run("REEL_NUM_THREADS= " + mpirun(2) + training("--steps 3 --dropout 0 --precision f32 --dev-metric per"));
  CHECK_THAT(outcome.err,
             Says(fmt::format("2 ranks share each batch; the first has --threads {}\n", std::max(cpus / 2, 1))));
  const auto last_line = [](const std::string& text) { return text.substr(text.find("epoch 1/1  step 3")); };
  CHECK(last_line(outcome.err) ==
        last_line(run(training("--steps 3 --dropout 0 --precision f32 --dev-metric per --overwrite")).err));

  // A single rank has them all.
  const std::string other_threads = training("--steps 3 --resume");
  REQUIRE(run(training("--steps 3 --overwrite")).status == 0);
  CHECK(run(mpirun(1) + other_threads).err.find("the run had --threads") == std::string::npos);
  CHECK_THAT(run(mpirun(2) + other_threads + " --threads 3").err, Says("the first has --threads 3", "ranks was 1"));
  CHECK_THAT(run("REEL_NUM_THREADS=5 " + mpirun(2) + other_threads).err, Says("the first has --threads 5"));
}

TEST_CASE_METHOD(Cluster, "the launcher of another MPI is refused") {
  const Outcome outcome =
      run("TMPDIR=\"$PWD\" ASAN_OPTIONS=detect_leaks=0 PMI_RANK=1 PMI_SIZE=2 " + training("--steps 1"));
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Says("PMI_SIZE is 2", "one rank"));
}

TEST_CASE_METHOD(Cluster, "a run whose ranks are killed or stopped ends with the same bits") {
  const std::string command =
      mpirun(2) + training("--resume --steps 600 --save-every 3 --validate-every 10 --average 2 --threads 1");
  const auto results = [&] { return run("cat run/model.safetensors; sed 's/\"seconds\":[^,]*//' run/log.jsonl").out; };
  REQUIRE(run(command).status == 0);
  const std::string whole = results();
  std::filesystem::remove_all(scratch / "run");

  const uint64_t seed = std::random_device()();
  INFO("seed " << seed);
  Generator generator(seed);
  for (const auto& [signal, rank, status] : {std::tuple("KILL", 1, 137), {"KILL", 0, 137}, {"TERM", 1, 143}}) {
    const Outcome outcome = run(fmt::format(R"(lines() {{ cat run/log.jsonl 2>/dev/null | wc -l; }}
        before=$(lines); {} &
        while kill -0 $! && (($(lines) <= before + 1)); do sleep 0.002; done; sleep 0.0{:02}
        for child in $(cat /proc/$!/task/*/children); do
          grep -qzx OMPI_COMM_WORLD_RANK={} /proc/$child/environ && kill -{} $child
        done; wait $!)",
                                            command, generator() % 20, rank, signal));
    INFO(outcome.err);
    CHECK(outcome.status == status);
    if (status == 143) CHECK_THAT(outcome.err, Says("stopped at step"));
  }
  CHECK_THAT(run(command).err, Says("resuming from step"));
  CHECK((results() == whole));
}

TEST_CASE_METHOD(Cluster, "two ranks train the adapters that one does") {
  const std::string train =
      "$REEL train --train a.src a.tgt --lora 2 --steps 3 --threads 1 --precision f32 --init-from " +
      tiny_generator(scratch, "llama-wide");
  REQUIRE(run(train + " --out one && " + mpirun(2) + train + " --out two").status == 0);
  const NamedTensors shared = load_tensors(scratch / "two/model.safetensors");
  for (const auto& [name, x] : load_tensors(scratch / "one/model.safetensors")) {
    CHECK(any(x != 0).item<bool>());
    CHECK_THAT(shared.at(name), Near(x, 1e-5));
  }
}
#endif
