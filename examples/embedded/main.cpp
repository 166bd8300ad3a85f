// Translates its arguments with a model that is compiled in, so that the program needs no file beside it.
// MODEL is the folder that `reel-seq2seq train` made: see CMakeLists.txt here.
#include <reel/models/seq2seq/translator.h>

// Has the assembler copy a file into the program, between two labels.
#define EMBED(name, file)                                                                                    \
  asm(".pushsection .rodata\n" #name "_begin: .incbin \"" MODEL "/" file "\"\n" #name "_end:\n.popsection"); \
  extern "C" const char name##_begin[], name##_end[]

EMBED(config, "config.json");
EMBED(weights, "model.safetensors");
EMBED(source, "source.tokenizer");
EMBED(target, "target.tokenizer");

int main(int argc, char** argv) {
  const auto translator = reel::seq2seq::Translator::from_files({{"config.json", {config_begin, config_end}},
                                                                 {"model.safetensors", {weights_begin, weights_end}},
                                                                 {"source.tokenizer", {source_begin, source_end}},
                                                                 {"target.tokenizer", {target_begin, target_end}}});
  for (const auto& translation : translator.translate({argv + 1, argv + argc})) fmt::print("{}\n", translation.text);
}
