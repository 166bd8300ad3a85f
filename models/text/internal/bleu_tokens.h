#pragma once

#include <reel/models/text/metrics.h>

namespace reel::text {

using Words = std::vector<std::string>;

Words bleu_tokens(const std::string& line, BleuTokens tokens);

}  // namespace reel::text
