#pragma once

#include <reel/models/seq2seq/internal/examples.h>
#include <reel/models/seq2seq/training.h>

// What a run may replace in its folder.
namespace reel::seq2seq {

bool has_file(const std::string& folder, const char* name);

/// Throws if the folder holds a run or a model that the options neither resume nor overwrite.
void check_free(const optim::RunFolder& folder, const TrainOptions& options);

/// The files of an earlier run that a new one removes. A dev set is among them if it was split off, unless the new run
/// reads it. Files of those names may also be the user's own.
std::vector<std::string> files_to_replace(const TrainOptions& options, const text::Corpus& pairs,
                                          const text::Corpus& dev, const Subset& split_dev);

/// Unless it is there already.
void save_dev(const std::string& folder, const Subset& dev);

}  // namespace reel::seq2seq
