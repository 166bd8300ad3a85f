#pragma once

#include <sys/wait.h>

#include "testing.h"

struct Outcome {
  int status;
  std::string out, err;
};

struct Shell {
  Scratch scratch;

  Shell() {
    scratch.write("a.src", "one\ntwo\nthree\n");
    scratch.write("a.tgt", "eins\nzwei\ndrei\n");
  }

  /// Runs a script in the scratch folder, where `reel` or `$REEL` is the command.
  Outcome run(const std::string& script) const {
    scratch.write("script", fmt::format("REEL='{}'\nreel() {{ \"$REEL\" \"$@\"; }}\n{}\n", REEL_COMMAND, script));
    const std::string line = fmt::format("cd '{}' && timeout 120 bash script </dev/null >out 2>err", scratch / "");
    const int status = std::system(line.c_str());  // NOLINT(concurrency-mt-unsafe,bugprone-command-processor)
    return {WEXITSTATUS(status), read_file(scratch / "out"), read_file(scratch / "err")};
  }

  Outcome train(const std::string& flags = "--steps 2") const {
    Outcome outcome = run("reel train --train a.src a.tgt --out model --hidden 64 " + flags);
    INFO(outcome.err);
    REQUIRE(outcome.status == 0);
    return outcome;
  }

  /// The one line that a failing script prints.
  std::string complaint(const std::string& script) const {
    const auto [status, out, err] = run(script);
    INFO(script << " printed " << err);
    CHECK((status == 1 || status == 2));
    CHECK(out.empty());
    CHECK(std::ranges::count(err, '\n') == 1);
    return err;
  }
};
