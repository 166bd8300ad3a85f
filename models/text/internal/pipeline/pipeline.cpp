// A pretrained tokenizer as tokenizer.json describes one: added tokens, normalizer, pre-tokenizer, model,
// post-processor and decoder.
#include <reel/models/text/internal/pipeline/decoder.h>
#include <reel/models/text/internal/pipeline/description.h>
#include <reel/models/text/internal/pipeline/normalizer.h>
#include <reel/models/text/internal/pipeline/post_processor.h>
#include <reel/models/text/internal/pipeline/pre_tokenizer.h>
#include <reel/models/text/internal/pipeline/pretrained.h>
#include <reel/models/text/internal/subwords.h>
#include <reel/models/text/internal/unicode.h>

#include <algorithm>

namespace reel::text::pipeline {
namespace {

Controls controls_of(const Description& description, int64_t unknown) {
  const auto id_or = [&](const std::string& role, int64_t otherwise) {
    const auto found = description.settings.named.find(role);
    const int64_t id = found == description.settings.named.end() ? -1 : description.id_of(found->second.content);
    return id >= 0 ? id : otherwise;
  };
  // T5 is the Unigram model with no start token, and its decoder starts from the pad.
  const bool is_unigram = description.stages.model["type"] == "Unigram";
  const int64_t end = id_or("eos_token", id_or("sep_token", -1));
  return {.pad = id_or("pad_token", end),
          .unknown = unknown,
          .start = id_or("cls_token", id_or("bos_token", is_unigram ? id_or("pad_token", -1) : -1)),
          .end = end,
          .mask = id_or("mask_token", unknown)};
}

int64_t size_of(const Description& description) {
  int64_t size = std::ssize(description.table.tokens);
  for (const auto& [content, token] : description.added) size = std::max(size, token.id + 1);
  return size;
}

/// transformers ignores this setting for BPE, unless a second one insists.
bool cleans_up_spaces(const Description& description) {
  const Json& config = description.settings.config;
  const bool insists = flag(config, "clean_up_tokenization_spaces_for_bpe_even_though_it_will_corrupt_output", false);
  return flag(config, "clean_up_tokenization_spaces", false) && (description.stages.model["type"] != "BPE" || insists);
}

class Pipeline final : public Pretrained {
 public:
  /// `model` refers to the description's table.
  Pipeline(TokenizerFiles files, std::unique_ptr<const Description> description, std::unique_ptr<TokenModel> model,
           bool cleans_up)
      : Pretrained(std::move(files), description->settings, controls_of(*description, model->unknown())),
        description_(std::move(description)),
        size_(size_of(*description_)),
        normalizer_(description_->stages.normalizer),
        pre_tokenizer_(description_->stages.pre_tokenizer, normalizer_.has_steps()),
        model_(std::move(model)),
        post_processor_(description_->stages.post_processor, size_),
        decoder_(description_->stages.decoder, cleans_up) {
    std::vector<AddedToken> literal;
    std::vector<AddedToken> normalized;
    for (const auto& entry : description_->added) {
      AddedToken token = entry.second;
      if (token.normalized) token.content = normalizer_(token.content);
      added_texts_[token.id] = token.content;
      (token.normalized ? normalized : literal).push_back(std::move(token));
    }
    literal_ = AddedTokens(std::move(literal));
    normalized_ = AddedTokens(std::move(normalized));
  }

  int64_t size() const override { return size_; }

  Ids encode(std::string_view text) const override { return encoding_of(text).ids; }

  bool knows(std::string_view text) const override {
    const Encoding encoding = encoding_of(text);
    return encoding.is_whole && std::ranges::count(encoding.ids, controls().unknown) == 0;
  }

  Framed frame(const Ids& first, const Ids* second) const override { return post_processor_(first, second); }

  std::string token(int64_t id) const override {
    const std::string_view text = text_at(checked_id(*this, id));
    return text.empty() ? std::string() : decoder_.bytes_of(text);
  }

  std::unique_ptr<Decoding> decoding() const override { return std::make_unique<Stream>(*this); }

 private:
  struct Encoding {
    Ids ids;
    bool is_whole = true;  ///< no character was left out, or given as several bytes
  };

  class Stream : public Decoding {
   public:
    explicit Stream(const Pipeline& owner) : owner_(owner) {}

    std::string add(int64_t id) override {
      if (owner_.is_silent(id) || owner_.text_at(id).empty()) return {};
      return owner_.decoder_.add(owner_.text_at(id), progress_);
    }

    std::string finish() override { return owner_.decoder_.finish(progress_); }

   private:
    const Pipeline& owner_;
    Decoder::Progress progress_;
  };

  /// A token as the vocabulary spells it, or nothing for an id that no token has.
  std::string_view text_at(int64_t id) const {
    if (const auto added = added_texts_.find(id); added != added_texts_.end()) return added->second;
    const Strings& tokens = description_->table.tokens;
    return id < std::ssize(tokens) ? tokens[id] : std::string_view();
  }

  Encoding encoding_of(std::string_view text) const {
    if (!is_utf8(text)) throw Error("the text is not UTF-8");
    Encoding encoding;
    bool is_first = true;
    for (const AddedTokens::Part& part : literal_.split(text)) {
      if (part.id >= 0) {
        encoding.ids.push_back(part.id);
      } else {
        add_normalized(normalizer_(part.text), is_first, encoding);
      }
      is_first = false;
    }
    return encoding;
  }

  void add_normalized(std::string_view text, bool is_first, Encoding& encoding) const {
    for (const AddedTokens::Part& part : normalized_.split(text)) {
      if (part.id >= 0) {
        encoding.ids.push_back(part.id);
      } else {
        for (const std::string& word : pre_tokenizer_(part.text, is_first)) {
          if (!model_->cut(word, encoding.ids)) encoding.is_whole = false;
        }
      }
      is_first = false;
    }
  }

  std::unique_ptr<const Description> description_;
  int64_t size_;
  std::map<int64_t, std::string> added_texts_;
  AddedTokens literal_;
  Normalizer normalizer_;
  AddedTokens normalized_;
  PreTokenizer pre_tokenizer_;
  std::unique_ptr<TokenModel> model_;
  PostProcessor post_processor_;
  Decoder decoder_;
};

}  // namespace

std::unique_ptr<Tokenizer> open_pipeline(TokenizerFiles files) {
  auto description = std::make_unique<const Description>(describe(files));
  const bool cleans_up = in_file(settings_file, [&] { return cleans_up_spaces(*description); });
  const std::string_view source =
      files.has(tokenizer_file) ? tokenizer_file : class_named(files.class_name).older_files;
  return in_file(source, [&] {
    std::unique_ptr<TokenModel> model = make_model(description->stages.model, description->table);
    return std::make_unique<Pipeline>(std::move(files), std::move(description), std::move(model), cleans_up);
  });
}

}  // namespace reel::text::pipeline
