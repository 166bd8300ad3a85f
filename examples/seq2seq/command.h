#pragma once

#include <reel/core/precision.h>
#include <CLI/CLI.hpp>
#include <string_view>

namespace command {

// A verb declares its flags on `app`, and sets the callback that runs once they are parsed.
void train(CLI::App& app);
void translate(CLI::App& app);
void score(CLI::App& app);

/// --threads, and --precision, which sets `precision`. int8 is offered for `inference` alone.
void add_machine_flags(CLI::App& app, reel::Precision& precision, bool inference);

/// Checks that a flag is a number above 0.
CLI::Validator positive();

/// Writes to standard output at once. If nobody reads it any more, the program ends quietly.
void write_out(std::string_view text);

}  // namespace command
