// semantic_search MODEL_FOLDER FILE: for each query on standard input, the lines of the file that are nearest in
// meaning.
//
//     hf download sentence-transformers/all-MiniLM-L6-v2 --local-dir minilm
//     echo "a pet enjoying winter" | semantic_search minilm captions.txt
#include <reel/models/bert/pretrained.h>
#include <reel/models/text/lines.h>
#include <reel/models/text/unicode.h>
#include <reel/reel.h>

#include <iostream>

using namespace reel;

constexpr int64_t lines_shown = 3;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: semantic_search MODEL_FOLDER FILE <queries");
  const bert::Embedder embed(argv[1], {.truncate = true});  // the start of a long line stands for all of it
  std::vector<std::string> lines = text::read_lines(argv[2]);
  std::erase_if(lines, [](const std::string& line) { return text::trim(line).empty(); });
  if (lines.empty()) throw Error("{} has no text", argv[2]);
  const Tensor vectors = normalize(embed(lines));  // [lines, width], of length 1, so a dot product is a cosine

  for (std::string query; std::getline(std::cin, query);) {
    const Tensor cosines = matmul(vectors, normalize(select(embed({query}), 0, 0)));
    const auto [values, indices] = topk(cosines, std::min(lines_shown, cosines.numel()));
    for (int64_t rank = 0; rank < values.numel(); ++rank) {
      fmt::print("{:.2f}  {}\n", select(values, 0, rank).item<double>(),
                 lines[select(indices, 0, rank).item<int64_t>()]);
    }
    std::cout << std::endl;
  }
  return 0;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
