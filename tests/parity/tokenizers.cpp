#include <reel/core/file.h>
#include <reel/models/text/stream.h>

#include <nlohmann/json.hpp>

#include "driver.h"
#include "values.h"

namespace {

using Json = nlohmann::json;

std::string streamed(const text::Tokenizer& tokenizer, const Ids& ids) {
  text::TextStream stream(tokenizer);
  std::string text;
  for (const int64_t id : ids) text += stream.add(id);
  return text + stream.finish();
}

/// From a folder, or from a file that `serialize` wrote. Either way, what is tested has been stored and loaded again.
std::unique_ptr<text::Tokenizer> open_for(const Json& job) {
  const std::string path = job["model"];
  const text::Side side = job["side"] == "target" ? text::Side::target : text::Side::source;
  const auto first =
      path.ends_with(".tokenizer") ? text::load_tokenizer(read_file(path)) : text::pretrained_tokenizer(path, side);
  return text::load_tokenizer(first->serialize());
}

}  // namespace

/// Writes results.json, and the tokenizer's files into the folder `exported`, which must be there.
void run_tokenizer(const std::string& folder) {
  const Json job = Json::parse(read_file(folder + "/job.json"));
  const auto tokenizer = open_for(job);
  const text::Controls& controls = tokenizer->controls();
  Json results{{"size", tokenizer->size()},
               {"silent", {controls.pad, controls.start, controls.end}},
               {"special_tokens", tokenizer->special_tokens()},
               {"chat_template", tokenizer->chat_template()}};

  std::vector<Ids> rows;
  for (const std::string& line : job["lines"].get<Strings>()) rows.push_back(tokenizer->encode(line));
  results["ids"] = rows;
  for (size_t i = 0; i < rows.size(); ++i) {
    const text::Framed pair = tokenizer->frame(rows[i], &rows[(i + 1) % rows.size()]);  // each line with the next
    results["singles"].push_back(tokenizer->frame(rows[i]).ids);
    results["pairs"].push_back({pair.ids, pair.segments});
    results["texts"].push_back(tokenizer->decode(rows[i]));
  }
  for (const Ids& ids : job["random_ids"].get<std::vector<Ids>>())
    results["texts"].push_back(streamed(*tokenizer, ids));

  write_file(folder + "/results.json", results.dump());
  for (const auto& [name, bytes] : tokenizer->files()) write_file(fmt::format("{}/exported/{}", folder, name), bytes);
}
