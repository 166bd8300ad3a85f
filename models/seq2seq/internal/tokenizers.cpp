#include <reel/models/seq2seq/internal/making.h>
#include <reel/models/seq2seq/internal/tokenizers.h>
#include <reel/models/text/internal/subwords.h>
#include <reel/models/text/unicode.h>

namespace reel::seq2seq {
namespace {

/// It keeps references to all three.
text::Lines both_sides(const text::Lines& sources, const text::TokenRules& from, const text::Lines& targets) {
  return {sources.count + targets.count, [&](int64_t i) {
            return i < sources.count ? from.normalize(sources.line(i)) : targets.line(i - sources.count);
          }};
}

}  // namespace

Translator::Parts new_parts(const Subset& pairs, const TrainOptions& o) {
  Translator::Parts parts{
      .config = o.model, .source = {}, .target = {}, .reverse_source = o.reverse_source, .fold_spaces = !o.keep_spaces};
  const text::Lines sources(
      pairs.size(), [&](int64_t i) { return o.keep_spaces ? pairs[i].source : text::fold_spaces(pairs[i].source); });
  const text::Lines targets = pairs.side(&text::Pair::target);
  const Made outline = make_outline(o.model, text::first_text_id, text::first_text_id);
  const bool wants_one_table = outline.settings.get(shared_table_setting, false);
  const bool needs_one_table = is_language_model(*outline.model);

  if (const auto& train_own = o.model.family.train_tokenizer) {
    const bool has_one = wants_one_table || needs_one_table;
    parts.target = train_own(has_one ? both_sides(sources, {}, targets) : targets);
    parts.source = has_one ? parts.target : train_own(sources);
    return parts;
  }

  text::TokenRules from{o.source_tokens ? *o.source_tokens : text::suitable_tokens(sources), o.lowercase};
  from.decompose = o.decompose ? *o.decompose : from.kind == text::Tokens::character && text::is_hangul(sources);
  const text::TokenRules to{o.target_tokens ? *o.target_tokens : text::suitable_tokens(targets)};
  const bool are_like_subwords = from.kind == text::Tokens::subword && to.kind == from.kind && !from.decompose;
  if ((wants_one_table || needs_one_table) && are_like_subwords) {
    parts.target = text::train_tokenizer(to, both_sides(sources, from, targets), o.vocab);
    parts.source = text::with_rules(*parts.target, from);
  } else if (needs_one_table) {
    if (o.lowercase || o.decompose == true || (o.source_tokens && o.source_tokens != to.kind)) {
      throw Error("a language model has one vocabulary, so its sources cannot have other tokens than its targets");
    }
    parts.target = text::train_tokenizer(to, both_sides(sources, to, targets), o.vocab);
    parts.source = parts.target;
  } else {
    if (wants_one_table) parts.config.settings.set(shared_table_setting, false);
    parts.source = text::train_tokenizer(from, sources, o.vocab);
    parts.target = text::train_tokenizer(to, targets, o.vocab);
  }
  return parts;
}

}  // namespace reel::seq2seq
