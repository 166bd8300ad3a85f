#pragma once

#include <reel/models/seq2seq/internal/examples.h>
#include <reel/models/seq2seq/training.h>

// What a resumed run must share with its start.
namespace reel::seq2seq {

using RunSettings = std::map<std::string, std::string>;

/// Without those that are still to follow from the corpus.
RunSettings settings_of(const TrainOptions& options);

/// The number and a checksum of the pairs.
std::string fingerprint_of(const Examples& examples);

/// The rank, among the settings of a run that trains adapters.
inline constexpr auto lora_key = "lora";
inline constexpr auto base_precision_key = "the base's precision";

/// The model of `init_from`, in plain f32 and with any adapters merged.
Translator load_to_train(const TrainOptions& options);

/// Says which model a run fine-tunes: `base`, from `options.init_from`, or null for none.
RunSettings origin_of(const TrainOptions& options, const Translator* base);

/// The same for a run that is resumed, whose own model is `resumed`. Throws if the options name another model than it
/// began with. That may have been moved, or removed.
RunSettings checked_origin(const TrainOptions& options, const optim::SavedRun& saved, const Translator& resumed);

/// Throws at the first of these settings that the saved run has otherwise.
void check_resumable(const optim::SavedRun& saved, const RunSettings& settings, const std::string& folder);

bool began_before_weight_decay(const optim::SavedRun& saved);
bool began_in_version_1(const optim::SavedRun& saved);

}  // namespace reel::seq2seq
