#pragma once

#include <string>
#include <vector>

// A line of JSON as a row. Its fields are those of its object "translation" if it has one, as Hugging Face's data sets
// do, and otherwise its own.
namespace reel::text {

/// The names of the fields that hold text, a number or null, in their order. A line that is no JSON object has none.
std::vector<std::string> json_fields(const std::string& line);

/// The text of these fields, in which a line break becomes a space. A blank line gives no cells.
std::vector<std::string> json_cells(const std::string& line, const std::vector<std::string>& fields);

}  // namespace reel::text
