#pragma once

#include <reel/models/text/internal/jinja/parser.h>
#include <reel/models/text/internal/jinja/values.h>

namespace reel::text::jinja {

/// Runs a template on the variables that it is `given`. An Error names the line at which it stopped.
std::string render(const Program& program, Variables given, Heap& heap);

}  // namespace reel::text::jinja
