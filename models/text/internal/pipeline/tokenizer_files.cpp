#include <reel/core/file.h>
#include <reel/models/text/internal/pipeline/tokenizer_classes.h>
#include <reel/models/text/internal/pipeline/tokenizer_files.h>
#include <reel/models/text/internal/unicode.h>

#include <filesystem>

namespace reel::text::pipeline {
namespace {

/// Adds a file of the folder to `files`, if it is there.
void read_if_there(const std::string& folder, const std::string& name, TokenizerFiles& files) {
  const std::filesystem::path path = std::filesystem::path(folder) / name;
  std::error_code error;
  if (!exists(path, error)) {
    if (!is_symlink(path, error)) return;
    throw Error("{} is a link to {}, which is not there; `cp -L` copies the files that links point to", name,
                read_symlink(path, error).string());
  }
  std::string bytes = read_file(path, largest_file);
  if (bytes.starts_with("version https://git-lfs"))
    throw Error("{} is only a Git LFS pointer; run `git lfs pull`", name);
  files.bytes[name] = std::move(bytes);
}

void read_older_files(const std::string& folder, const TokenizerClass& kind, TokenizerFiles& files) {
  if (kind.older_files.empty()) {
    throw Error("it has no {}, and names no tokenizer_class that reads older files", tokenizer_file);
  }
  for (const std::string& name : words(kind.older_files)) {
    read_if_there(folder, name, files);
    if (files.has(name)) continue;
    if (kind.name == marian_class) throw Error("it has no {}", name);
    throw Error("it has neither {} nor {}", tokenizer_file, name);
  }
}

/// Returns whether the two sides differ.
bool read_marian_files(const std::string& folder, const TokenizerClass& kind, TokenizerFiles& files) {
  files.bytes.erase(tokenizer_file);
  read_older_files(folder, kind, files);
  const Json config = files.json(settings_file);
  const bool are_separate = in_file(settings_file, [&] { return flag(config, "separate_vocabs", false); });
  if (are_separate) read_if_there(folder, "target_vocab.json", files);
  return are_separate || files.at("source.spm") != files.at("target.spm");
}

}  // namespace

const std::string& TokenizerFiles::at(const std::string& name) const {
  if (!has(name)) throw Error("it has no {}", name);
  return bytes.at(name);
}

Json TokenizerFiles::json(const std::string& name) const {
  if (!has(name)) return Json::object();
  Json object = in_file(name, [&] { return parse_json(at(name)); });
  if (!object.is_object()) throw Error("{} is damaged: it does not hold a JSON object", name);
  return object;
}

std::string TokenizerFiles::serialize() const {
  Json sizes = Json::object();
  for (const auto& [name, contents] : bytes) sizes[name] = contents.size();
  std::string all = fmt::format(R"({{"version":{},"kind":"pretrained","class":"{}","side":"{}","files":{}}})",
                                format_version, class_name, side == Side::source ? "source" : "target", sizes.dump());
  all += '\n';
  for (const auto& [name, contents] : bytes) all += contents;  // in the order of their names
  return all;
}

TokenizerFiles TokenizerFiles::deserialize(const Json& first_line, std::string_view rest) {
  // `export` writes files under these names, so a stored tokenizer may not make up others.
  constexpr std::string_view known_names =
      "tokenizer.json tokenizer_config.json special_tokens_map.json added_tokens.json chat_template.jinja "
      "target_vocab.json";
  const TokenizerClass& kind = class_named(text_of(first_line, "class"));
  const std::string side = text_of(first_line, "side");
  if (side != "source" && side != "target") throw Error("the tokenizer is damaged: its side is '{}'", side);
  TokenizerFiles files{std::string(kind.name), side == "source" ? Side::source : Side::target};
  for (const auto& [name, size] : first_line.at("files").get_ref<const Json::object_t&>()) {
    const bool is_known = is_among(name, known_names) || is_among(name, kind.older_files);
    if (!is_known || name.find(' ') != std::string::npos) throw Error("the tokenizer has an unknown file, {}", name);
    if (!size.is_number_unsigned() || size.get<uint64_t>() > std::min<uint64_t>(rest.size(), largest_file)) {
      throw Error("the tokenizer is damaged: its {} is cut short", name);
    }
    files.bytes[name] = rest.substr(0, size.get<size_t>());
    rest.remove_prefix(size.get<size_t>());
  }
  if (!rest.empty()) throw Error("the tokenizer is damaged: {} bytes follow its files", rest.size());
  return files;
}

TokenizerFiles TokenizerFiles::read(const std::string& folder, Side side) {
  if (std::error_code absent; !std::filesystem::is_directory(folder, absent)) {
    throw Error("there is no such folder; Reel downloads nothing, but `hf download NAME --local-dir FOLDER` does");
  }
  TokenizerFiles model;
  read_if_there(folder, "config.json", model);
  TokenizerFiles files;
  for (const char* name :
       {tokenizer_file, settings_file, "special_tokens_map.json", "added_tokens.json", "chat_template.jinja"}) {
    read_if_there(folder, name, files);
  }
  const std::string_view described = files.has(tokenizer_file) ? files.at(tokenizer_file) : std::string_view();
  const Json config = model.json("config.json");
  const Json settings = files.json(settings_file);
  const TokenizerClass& kind = class_for(config, settings, described);
  files.class_name = kind.name;
  if (kind.name == marian_class) {
    if (read_marian_files(folder, kind, files)) files.side = side;
  } else if (!files.has(tokenizer_file)) {
    read_older_files(folder, kind, files);
  }
  return files;
}

}  // namespace reel::text::pipeline
