#pragma once

#include <reel/models/text/internal/rows.h>

#include <array>
#include <span>

namespace reel::text {

/// Of the source and the target, from 0.
using Columns = std::array<size_t, 2>;

/// Whether `row` is the header of a first column of ids: it says "id" there, or is no id itself while those below are.
bool names_ids(const Row& row, std::span<const Row> below);

/// By the rules in docs/seq2seq.md, or nothing where they leave a doubt. `header` may be null, but then `data` has a
/// row.
std::optional<Columns> choose_columns(const Row* header, std::span<const Row> data, const TableOptions& options);

}  // namespace reel::text
