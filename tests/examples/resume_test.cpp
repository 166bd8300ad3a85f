#include <random>

#include "shell.h"

namespace {

/// A run with all that can be lost: dropout, accumulation, averaging, a dev set that is split off, and several saves.
struct Interrupted : Shell {
  std::string command, model, log;

  void run_whole(const std::string& flags) {
    std::string pairs;
    for (int i = 100; i < 220; ++i) pairs += fmt::format("{}\t{}\n", i, 7 * i);
    scratch.write("pairs", pairs);
    command =
        "\"$REEL\" train --train pairs --out run --resume --save-dev --hidden 8 --batch 16 --accumulate 2 --average 2 "
        "--threads "
        "1 " +
        flags;
    REQUIRE(run(command).status == 0);
    model = read_file(scratch / "run/model.safetensors");
    log = log_now();
    std::filesystem::remove_all(scratch / "run");
  }

  std::string log_now() const { return run("sed 's/\"seconds\":[^,]*//' run/log.jsonl").out; }

  /// Whatever has happened, the folder's model opens, and the run goes on to the end that it would have had.
  void check_resumes() const {
    const Outcome outcome = run("if [ -e run/config.json ]; then reel translate --model run || exit; fi\n" + command);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    CHECK((read_file(scratch / "run/model.safetensors") == model));
    CHECK(log_now() == log);
    CHECK(
        run("ls -A run | sed s/reel.[0-9]*$/reel/ | uniq | xargs").out ==
        "checkpoint.safetensors config.json dev.source dev.target events.out.tfevents.reel log.jsonl model.safetensors "
        "source.tokenizer target.tokenizer\n");
    std::filesystem::remove_all(scratch / "run");
  }

  /// A script that starts the run, and waits until its log has grown.
  std::string started() const {
    return fmt::format(R"(lines() {{ cat run/log.jsonl 2>/dev/null | wc -l; }}
      before=$(lines); env --default-signal {} &
      while kill -0 $! 2>/dev/null && (($(lines) <= before)); do sleep 0.002; done
      )",
                       command);
  }
};

}  // namespace

TEST_CASE_METHOD(Interrupted, "a run that is killed at random moments ends with the same bits") {
  run_whole("--steps 400 --save-every 3 --validate-every 10");
  const uint64_t seed = std::random_device()();
  INFO("seed " << seed);
  Generator generator(seed);
  int kills = 0;
  for (int i = 0; i < 12; ++i) {
    kills += run(fmt::format("{} sleep 0.0{:02}; kill -9 $!; wait $!", started(), generator() % 40)).status == 137;
  }
  CHECK(kills > 0);
  check_resumes();
}

TEST_CASE_METHOD(Interrupted, "a run whose writes fail or are killed at any stage ends with the same bits") {
  run_whole("--steps 2 --save-every 1 --validate-every 1");
  const bool kills = GENERATE(false, true);
  int at = 1;
  for (;; ++at) {
    INFO("at call " << at);
    const Outcome outcome =
        run(fmt::format("{} FAULT_AT={} ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD='{}' {}; exit $?",
                        kills ? "FAULT_KILLS=1" : "", at, REEL_FAULTS, command));
    if (outcome.status == 0) break;
    REQUIRE(outcome.status == (kills ? 137 : 1));
    if (!kills) CHECK_THAT(outcome.err, Says("cannot write run/", "No space left"));
    check_resumes();
  }
  CHECK(at > 40);  // two saves of five files, each written, synced, renamed and synced again
}

TEST_CASE_METHOD(Interrupted, "a limit on file sizes is an error that leaves the last checkpoint whole") {
  run_whole("--steps 8");
  REQUIRE(run(command).status == 0);
  const std::string checkpoint = read_file(scratch / "run/checkpoint.safetensors");
  const Outcome outcome = run("ulimit -f 16; " + command);
  CHECK(outcome.status == 1);
  CHECK_THAT(outcome.err, Says("cannot write run/checkpoint.safetensors"));
  CHECK((read_file(scratch / "run/checkpoint.safetensors") == checkpoint));
  check_resumes();
}

TEST_CASE_METHOD(Interrupted, "a signal or a time budget saves and stops and a second run is refused meanwhile") {
  run_whole("--steps 1500 --validate-every 10 --save-every 5000");
  for (const auto& [name, status] : {std::pair("INT", 130), std::pair("TERM", 143), std::pair("HUP", 129)}) {
    const Outcome outcome = run(fmt::format(R"({} while (($(lines) <= before + 1)); do sleep 0.002; done
        kill -STOP $!; {}; kill -{} $!; kill -CONT $!; wait $!)",
                                            started(), command, name));
    CHECK(outcome.status == status);
    CHECK_THAT(outcome.err, Says("another run is using the folder run", "stopped at step", "--resume"));
    CHECK(std::filesystem::exists(scratch / "run/checkpoint.safetensors"));
  }
  CHECK_THAT(run(command + " --minutes 0.0002").err, Says("resuming from step", "out of time at step"));
  CHECK_THAT(run(command + " --lr 0.5").err, Says("cannot resume", "lr = 0.003", "0.5"));
  CHECK_THAT(run("echo $'1\\t2' >>pairs; " + command + "; sed -i '$d' pairs").err, Says("cannot resume", "pairs"));
  command.erase(command.find("--steps 1500"), 12);  // the run remembers its length
  check_resumes();
}
