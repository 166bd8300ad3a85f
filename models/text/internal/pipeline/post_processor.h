#pragma once

#include <reel/models/text/internal/pipeline/steps.h>

namespace reel::text::pipeline {

/// The stage that puts control tokens around one text or a pair.
class PostProcessor {
 public:
  /// Every id must be under `vocabulary`.
  PostProcessor(const Json& json, int64_t vocabulary);

  Framed operator()(const Ids& first, const Ids* second) const;

 private:
  // These stand among the ids of a template for the two texts.
  static constexpr int64_t first_text = -1;
  static constexpr int64_t second_text = -2;

  void take(const Step& step);
  static Framed template_from(const Json& parts, const Json& special_tokens);

  Framed single_{{first_text}, {0}};
  Framed pair_{{first_text, second_text}, {0, 1}};
};

}  // namespace reel::text::pipeline
