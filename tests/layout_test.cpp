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
  const std::map<std::string, Strings> allowed{
      {"core", {"core"}},
      {"ops", {"core", "ops"}},
      {"nn", {"core", "ops", "nn"}},
      {"optim", {"core", "ops", "optim"}},
      {"models", {"core", "ops", "nn", "optim", "reel.h", "models"}},
      {"examples", {"core", "ops", "nn", "optim", "reel.h", "models", "command.h"}}};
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

TEST_CASE("the manual's own model is the example's") {
  const std::string example = read_file(REEL_SOURCE "/examples/own_model/gru.cpp");
  CHECK_THAT(read_file(REEL_SOURCE "/docs/adding-a-model.md"), Says(example.substr(example.find("#include"))));
}

TEST_CASE("the reference names every public header of the framework and all that each declares") {
  const std::string reference = read_file(REEL_SOURCE "/docs/reference.md");
  std::istringstream umbrella(read_file(REEL_SOURCE "/core/reel.h"));
  const std::regex include("^#include <reel/(.*)>"), type(R"(^(?:struct|class|enum class|using) (\w+) [:={])");
  const std::regex function(R"(^[A-Za-z][^(=/]* (\w+)\()");
  int seen = 0;
  std::smatch match;
  for (std::string entry; std::getline(umbrella, entry);) {
    if (!std::regex_search(entry, match, include)) continue;
    const std::string path = match[1];
    CHECK_THAT(reference, Says(path));
    std::istringstream header(read_file(REEL_SOURCE "/" + path));
    bool is_detail = false;
    for (std::string line, above; std::getline(header, line); above = line) {
      const bool ends_namespace = line.starts_with("}  //") || (line == "}" && !above.starts_with(' '));
      is_detail = line == "namespace detail {" || (is_detail && !ends_namespace);
      if (is_detail || !(std::regex_search(line, match, type) || std::regex_search(line, match, function))) continue;
      if (match.str(1).ends_with("Options") || match.str(1) == "to_string") continue;  // they go with their owners
      INFO(path << " declares " << match[1]);
      ++seen;
      CHECK(std::regex_search(reference, std::regex("[` :]" + match.str(1) + "\\b")));
    }
  }
  CHECK(seen > 200);
}
