#pragma once

#include "testing.h"

/// Writes a made-up Hugging Face folder of "bert", "albert" or "t5" under that name, and returns its path.
std::string tiny_folder(const Scratch& scratch, const std::string& family);
