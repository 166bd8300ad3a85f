// reel-bench-pretrained translate|embed FOLDER LINES f32|bf16|int8|int4 THREADS BATCH BEAM
// Times a Hugging Face model from text to result, as tests/peer/pretrained.py times its peer.
#include <reel/models/bert/pretrained.h>
#include <reel/models/seq2seq/names.h>
#include <reel/models/seq2seq/translator.h>
#include <reel/models/text/lines.h>
#include <reel/reel.h>
#include <sys/resource.h>

#include <chrono>

using namespace reel;
using Lines = std::vector<std::string>;

int main(int argc, char** argv) try {
  const Lines words(argv + 1, argv + argc);
  if (words.size() != 7) {
    throw Error("usage: reel-bench-pretrained translate|embed FOLDER LINES PRECISION THREADS BATCH BEAM");
  }
  const Lines lines = text::read_lines(words[2]);
  const Precision precision = seq2seq::precision_names().at(words[3]);
  const PrecisionGuard guard(precision);
  set_num_threads(std::stoi(words[4]));
  const int64_t batch = std::stoi(words[5]);
  const auto report = [&](const auto& run) {
    run(Lines(1, lines.at(0)));
    const auto start = std::chrono::steady_clock::now();
    run(lines);
    const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
    rusage usage{};
    getrusage(RUSAGE_SELF, &usage);
    fmt::print("{{\"rate\": {}, \"peak_mib\": {}}}\n", static_cast<double>(lines.size()) / time.count(),
               usage.ru_maxrss / 1024);
  };
  if (words[0] == "translate") {
    const auto translator = seq2seq::Translator::load(words[1], {.encoding = precision});
    const seq2seq::TranslateOptions options{
        .search = {.beam = std::stoi(words[6])}, .batch = batch, .prefix = "translate English to German: "};
    report([&](const Lines& some) { translator.translate(some, options); });
  } else {
    const bert::Embedder embed(words[1], {.encoding = precision});
    report([&](const Lines& some) {
      if (batch > 1) embed(some);
      for (size_t i = 0; batch == 1 && i < some.size(); ++i) embed({some[i]});
    });
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
