#include <reel/models/seq2seq/internal/making.h>
#include <unistd.h>

#include <cmath>

namespace reel::seq2seq {

Made make_model(const Scope& scope, const Config& config, int64_t source_vocab, int64_t target_vocab) {
  if (config.is_pretrained()) return {config.family.make(scope, config.settings), config.settings};

  Settings given = config.settings;
  given.set("source_vocab", source_vocab);
  given.set("target_vocab", target_vocab);
  Made made;
  given.note_reads_in(made.settings);
  made.model = config.family.make(scope, given);
  made.settings.erase("source_vocab");
  made.settings.erase("target_vocab");
  for (const std::string& name : config.settings.names()) {
    if (made.settings.has(name)) continue;
    std::string known;
    for (const std::string& other : made.settings.names()) known += (known.empty() ? "" : ", ") + other;
    throw Error("the {} model has no setting \"{}\" in this Reel, though a later one may. It has: {}",
                config.family.name, name, known);
  }
  return made;
}

Made make_outline(const Config& config, int64_t source_vocab, int64_t target_vocab, bool is_frozen) {
  if (is_frozen) {
    const ParameterStore params({.initialize = false, .encoding = Precision::int4});
    return make_model(params.root(), config, source_vocab, target_vocab);
  }
  // The least that training takes: the weight, its gradient, Adam's two moments, and copies of the best and the last.
  constexpr int64_t training_bytes_per_weight = 24;
  const int64_t memory = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  const int64_t most_weights = memory / training_bytes_per_weight;
  try {
    const ParameterStore params({.initialize = false, .max_elements = most_weights});
    return make_model(params.root(), config, source_vocab, target_vocab);
  } catch (const TooManyParameters&) {
    throw Error(
        "a model of these sizes has over {} million weights, which take {} bytes each to train, and this machine has "
        "{} GB of memory; adapters, by --lora, take far less",
        most_weights / 1'000'000, training_bytes_per_weight, memory / 1'000'000'000);
  }
}

bool have_same_tokens(const text::Tokenizer& a, const text::Tokenizer& b) {
  for (int64_t id = 0; &a != &b && id < a.size() && id < b.size(); ++id) {
    if (a.token(id) != b.token(id)) return false;
  }
  return a.size() == b.size();
}

void refuse_unknown_setting(const std::string& name) {
  throw Error("config.json has the setting \"{}\", which this Reel does not know; a later one may", name);
}

}  // namespace reel::seq2seq
