// The one table of Reel's families.
#include <reel/models/families/families.h>
#include <reel/models/seq2seq/recurrent.h>
#include <reel/models/seq2seq/transformer.h>

namespace reel::seq2seq {

Family find_family(const std::string& name, const Families& own) {
  Families all = own;
  all.insert(all.end(), {recurrent_family(), transformer_family(), families::t5(), families::bart("bart"),
                         families::bart("marian"), families::gpt2(), families::llama("llama"), families::llama("qwen2"),
                         families::llama("qwen3")});
  std::string names;
  for (const Family& family : all) {
    if (family.name == name) return family;
    names += (names.empty() ? "" : ", ") + family.name;
  }
  throw Error("its architecture is '{}', and those that generate text here are {}", name, names);
}

Config::Config() : Config(RecurrentConfig()) {}

}  // namespace reel::seq2seq
