#pragma once

#include <reel/models/seq2seq/family.h>

namespace reel::seq2seq {

/// All of the reel-seq2seq command, with some families of your own beside Reel's. Link `reel::command`, and return this
/// from `main`. Unlike the rest of Reel, it prints, and handles signals.
int run_command(int argc, char** argv, const Families& families = {});

}  // namespace reel::seq2seq
