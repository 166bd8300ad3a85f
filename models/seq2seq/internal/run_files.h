#pragma once

#include <reel/models/seq2seq/internal/examples.h>
#include <reel/models/seq2seq/training.h>

// What a run may replace in its folder.
namespace reel::seq2seq {

bool has_file(const std::string& folder, const char* name);

/// Throws if the folder holds a run or a model that the options neither resume nor overwrite.
void check_free(const optim::RunFolder& folder, const TrainOptions& options);

/// Files with the names of a split-off dev set may be the user's own, so a new run replaces them only if it overwrites.
void check_dev_files(const TrainOptions& options, bool saves_dev);

void save_dev(const std::string& folder, const Subset& dev);

/// Removes what a new run will write.
void clear(const optim::RunFolder& folder, bool saves_dev);

}  // namespace reel::seq2seq
