#pragma once

#include <reel/models/text/internal/columns.h>

namespace reel::text {

/// Where a table has its pairs.
struct Layout {
  std::optional<Row> header;
  Columns columns;
};

/// By the rules in docs/seq2seq.md. Where they leave a doubt, it throws.
Layout layout_of(const Rows& table, const TableOptions& options);

}  // namespace reel::text
