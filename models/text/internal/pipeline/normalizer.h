#pragma once

#include <reel/models/text/internal/pipeline/steps.h>

#include <functional>

namespace reel::text::pipeline {

/// The stage that rewrites text before it is cut.
class Normalizer {
 public:
  using Rewrite = std::function<std::string(std::string_view)>;

  explicit Normalizer(const Json& json);

  bool has_steps() const { return !steps_.empty(); }

  /// `text` is valid UTF-8.
  std::string operator()(std::string_view text) const;

 private:
  std::vector<Rewrite> steps_;
};

}  // namespace reel::text::pipeline
