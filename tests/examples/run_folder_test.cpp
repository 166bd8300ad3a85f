// What `train` keeps, removes and gives away in its folder.
#include "shell.h"

namespace {

struct Running : Shell {
  Running() {
    std::string pairs;
    for (int i = 100; i < 220; ++i) pairs += fmt::format("secret {}\t{}\n", i, 7 * i);
    scratch.write("pairs", pairs);
  }

  Outcome go(const std::string& flags = "") const { return run(command + flags); }

  const std::string command = "\"$REEL\" train --train pairs --out model --hidden 4 --threads 1 ";
};

}  // namespace

TEST_CASE_METHOD(Running, "a folder holds no text of the corpus unless that is asked for") {
  REQUIRE(go("--steps 1").status == 0);
  CHECK(run("grep -rl secret model").out.empty());
  REQUIRE(go("--steps 1 --overwrite --save-dev").status == 0);
  CHECK(run("grep -rl secret model").out == "model/dev.source\n");

  CHECK(go("--steps 1 --overwrite --dev model/dev.source model/dev.target").status == 0);
  CHECK(run("grep -rl secret model").out == "model/dev.source\n");  // the run was given it
  const std::string on_dev =
      "reel train --train model/dev.source model/dev.target --out model --overwrite --hidden 4 --steps 1 --dev-size 2";
  CHECK(run(on_dev).status == 0);
  CHECK(run(on_dev + " --save-dev").status == 1);
  CHECK(run("grep -c secret model/dev.source").out == "6\n");
  train("--steps 1 --overwrite");
  CHECK(run("grep -rl secret model").out.empty());

  run("cp a.src model/dev.source; cp a.tgt model/dev.target");
  CHECK(go("--steps 1 --overwrite").status == 0);
  CHECK(read_file(scratch / "model/dev.source") == "one\ntwo\nthree\n");  // the user's own
}

TEST_CASE_METHOD(Running, "every check comes before the first deletion") {
  REQUIRE(go("--steps 1").status == 0);
  const std::string spoiler =
      GENERATE(R"(echo '{"a":1}' >model/log.jsonl)", "rm model/target*; mkdir -p model/target.tokenizer/x");
  const std::string list = "cksum model/* 2>&-", before = run(spoiler + "; " + list).out;
  CHECK(go("--steps 2 --overwrite").status == 1);
  CHECK(run(list).out == before);
}

TEST_CASE_METHOD(Running, "files keep their modes and a backup of links keeps its bytes") {
  REQUIRE(go("--steps 1").status == 0);
  const std::string before = run("chmod 600 model/*; cp -al model backup; cksum backup/*").out;
  REQUIRE(go(GENERATE("--steps 2 --resume", "--steps 2 --overwrite")).status == 0);
  CHECK(run("stat -c %a model/* | sort -u").out == "600\n");
  CHECK(run("cksum backup/*").out == before);
}

TEST_CASE_METHOD(Running,
                 "each part of a run writes a later event file and drops the events that it will write again") {
  const auto event_files = [&] { return run("find model/events* -size +0 | xargs").out; };
  REQUIRE(go("--steps 1").status == 0);
  const std::string first = event_files(), size = run("stat -c %s model/events*").out;
  run("echo 'written before a kill' >>" + first);
  REQUIRE(go("--steps 2 --resume").status == 0);
  CHECK(run("stat -c %s " + first).out == size);
  const std::string last = run("ls model/events* | tail -1").out;
  CHECK(last > first);
  REQUIRE(go("--steps 1 --overwrite").status == 0);
  CHECK(event_files() > last);
}

TEST_CASE_METHOD(Running, "closed standard streams leave the log clean") {
  REQUIRE(go("--steps 2 >&- 2>&-").status == 0);
  CHECK(run("grep -vc '^{' model/log.jsonl").out == "0\n");
  CHECK_THAT(complaint("echo | reel translate --model model >&-"), Says("cannot write to standard output"));
}

TEST_CASE_METHOD(Running, "a folder on a file system without locks serves") {
  const std::string mock =
      "FAULT_AT=1000 FAULT_NO_LOCKS=1 ASAN_OPTIONS=verify_asan_link_order=0 LD_PRELOAD='" REEL_FAULTS "' ";
  CHECK(run(mock + command + "--steps 1").status == 0);
  CHECK(run("reel translate --model model <<<100").status == 0);
}

TEST_CASE_METHOD(Running, "resuming names what differs") {
  REQUIRE(go("--steps 1 --prefix a").status == 0);
  CHECK_THAT(complaint(command + "--resume --prefix b"), Says("prefix = a", "this one b"));
  CHECK_THAT(complaint(": >model/checkpoint.safetensors; " + command + "--resume --prefix a"),
             Says("checkpoint.safetensors"));
}

TEST_CASE_METHOD(Running, "a fine-tuning resumes only from the model that it began with") {
  REQUIRE(run(fmt::format("{0} --steps 1; mv model base; {0} --steps 2; mv model other", command)).status == 0);
  const std::string tune = "reel train --train pairs --out tuned --resume ";
  REQUIRE(run(tune + "--steps 1 --init-from base").status == 0);
  CHECK_THAT(complaint(tune + "--steps 2 --init-from other"), Says("--init-from base", "another model"));
  CHECK_THAT(complaint(tune + "--steps 2"), Says("no --init-from"));
  CHECK(run("mv base moved; " + tune + "--steps 2 --init-from moved").status == 0);
}
