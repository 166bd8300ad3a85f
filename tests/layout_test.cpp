#include <fstream>
#include <map>
#include <regex>
#include <sstream>

#include "testing.h"

namespace {

std::string without_spaces(std::string text) {
  std::erase(text, ' ');
  return text;
}

}  // namespace

TEST_CASE("includes point one way and only the framework's sources see its internals") {
  const std::map<std::string, Strings> allowed{{"core", {"core"}},
                                               {"ops", {"core", "ops"}},
                                               {"nn", {"core", "ops", "nn"}},
                                               {"optim", {"core", "ops", "optim"}},
                                               {"models", {"core", "ops", "nn", "optim", "reel.h", "models"}},
                                               {"examples", {"core", "ops", "nn", "optim", "reel.h", "models"}}};
  const std::regex include("^#include <reel/([^/>]+)(.*)>"), hidden("/(internal|cpu)/");
  int seen = 0;
  for (const auto& [folder, below] : allowed) {
    for (const auto& file : std::filesystem::recursive_directory_iterator(REEL_SOURCE "/" + folder)) {
      const std::string path = file.path().lexically_relative(REEL_SOURCE);
      if (!file.is_regular_file() || path == "core/reel.h") continue;
      const bool is_public = path.ends_with(".h") && !std::regex_search(path, hidden);
      std::ifstream source(file.path());
      std::smatch match;
      for (std::string line; std::getline(source, line);) {
        if (!std::regex_search(line, match, include)) continue;
        INFO(path << ": " << line);
        ++seen;
        CHECK(std::ranges::count(below, match.str(1)) == 1);
        const bool is_client = folder == "examples" || (folder == "models" && match.str(1) != folder);
        if (is_public || is_client) CHECK_FALSE(std::regex_search(line, hidden));
      }
    }
  }
  CHECK(seen > 0);
}

TEST_CASE("the README's code is the code that the install test runs") {
  const std::string program = without_spaces(read_file(REEL_SOURCE "/tests/install/first_page.cpp"));
  std::istringstream readme(read_file(REEL_SOURCE "/README.md"));
  int seen = 0;
  bool is_code = false;
  for (std::string line; std::getline(readme, line);) {
    if (line.starts_with("```")) {
      is_code = line == "```cpp";
    } else if (is_code) {
      INFO(line);
      ++seen;
      CHECK(program.find(without_spaces(line)) != std::string::npos);
    }
  }
  CHECK(seen > 0);
}
