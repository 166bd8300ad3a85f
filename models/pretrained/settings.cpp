#include <reel/models/pretrained/settings.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace reel::pretrained {

struct Settings::Tree {
  using Json = nlohmann::json;

  Json json = Json::object();

  static Settings settings_of(const Json& object) {
    Settings settings;
    settings.tree_->json = object;
    return settings;
  }

  /// Copying and printing recurse, so a hostile file could otherwise overflow the stack.
  static bool nests_within(const Json& value, int depth) {
    if (!value.is_structured()) return true;
    return depth > 0 &&
           std::all_of(value.begin(), value.end(), [&](const Json& x) { return nests_within(x, depth - 1); });
  }

  // Each of these returns false if the value is of another type.

  static bool read(const Json& from, bool& to) {
    if (from.is_boolean()) to = from;
    return from.is_boolean();
  }

  static bool read(const Json& from, double& to) {
    if (from.is_number()) to = from;
    return from.is_number();
  }

  static bool read(const Json& from, std::string& to) {
    if (from.is_string()) to = from;
    return from.is_string();
  }

  static bool read(const Json& from, Settings& to) {
    if (from.is_object()) to = settings_of(from);
    return from.is_object();
  }

  template <std::signed_integral T>
  static bool read(const Json& from, T& to) {
    constexpr double exact = 0x1p53;  // a double holds every integer up to here
    double value = 0;
    const double greatest = std::min(exact, static_cast<double>(std::numeric_limits<T>::max()));
    if (!read(from, value) || value != std::floor(value) || std::abs(value) > greatest) return false;
    to = static_cast<T>(value);
    return true;
  }

  /// A single value counts as a list of one, as transformers has it for token ids.
  template <class T>
  static bool read(const Json& from, std::vector<T>& to) {
    if (!from.is_array()) return read(from, to.emplace_back());
    return std::all_of(from.begin(), from.end(), [&](const Json& x) { return read(x, to.emplace_back()); });
  }

  template <class T>
  static Json json_of(const T& value) {
    return value;
  }

  static Json json_of(const Settings& value) { return value.tree_->json; }

  static Json json_of(const std::vector<Settings>& values) {
    Json list = Json::array();
    for (const Settings& value : values) list.push_back(json_of(value));
    return list;
  }

  static std::string dumped(const Json& value, int indent) {
    return value.dump(indent, ' ', false, Json::error_handler_t::replace);
  }
};

namespace {

constexpr int deepest_settings = 32;
constexpr size_t shown_bytes = 100;

}  // namespace

Settings::Settings() : tree_(std::make_unique<Tree>()) {}
Settings::Settings(const Settings& other) : tree_(std::make_unique<Tree>(*other.tree_)) {}
Settings::~Settings() = default;

Settings& Settings::operator=(const Settings& other) {
  if (this != &other) *tree_ = *other.tree_;
  return *this;
}

Settings Settings::parse(std::string_view json, const std::string& name) try {
  Settings settings;
  Tree::Json parsed = Tree::Json::parse(json);
  if (!Tree::nests_within(parsed, deepest_settings)) throw Error("{} nests too deeply", name);
  if (!parsed.is_structured()) throw Error("{} is damaged: it holds no settings", name);
  (parsed.is_array() ? settings.tree_->json["items"] : settings.tree_->json) = std::move(parsed);
  return settings;
} catch (const Tree::Json::exception& error) {
  throw Error("{} is damaged: {}", name, error.what());
}

bool Settings::has(const std::string& name) const {
  const auto found = tree_->json.find(name);
  return found != tree_->json.end() && !found->is_null();
}

std::vector<std::string> Settings::names() const {
  std::vector<std::string> all;
  for (auto entry = tree_->json.begin(); entry != tree_->json.end(); ++entry) {
    if (!entry->is_null()) all.push_back(entry.key());
  }
  return all;
}

template <class T>
T Settings::get(const std::string& name) const {
  if (!has(name)) throw Error("the setting {} is missing", name);
  T value{};
  if (!Tree::read(tree_->json.at(name), value)) {
    throw Error("the setting {} cannot be {}", name, Tree::dumped(tree_->json.at(name), -1).substr(0, shown_bytes));
  }
  if (noted_) noted_->set(name, value);
  return value;
}

int64_t Settings::size(const std::string& name, int64_t usual) const {
  constexpr int64_t greatest = int64_t{1} << 31;  // so that the product of two fits 64 bits
  const int64_t value = usual == 0 ? get<int64_t>(name) : get(name, usual);
  if (value < 1 || value > greatest) throw Error("the setting {} must be from 1 to {}, not {}", name, greatest, value);
  return value;
}

void Settings::refuse(const std::string& name) const {
  throw Error("the setting {} is '{}', which this Reel lacks; a later one may have it", name,
              text(name).substr(0, shown_bytes));
}

std::string Settings::text(const std::string& name) const {
  if (!has(name)) return "null";
  const Tree::Json& value = tree_->json.at(name);
  return value.is_string() ? value.get<std::string>() : Tree::dumped(value, -1);
}

template <class T>
void Settings::set(const std::string& name, const T& value) {
  tree_->json[name] = Tree::json_of(value);
}

void Settings::set_from_text(const std::string& name, std::string_view text) {
  Tree::Json value = Tree::Json::parse(text, nullptr, false);
  const bool is_json = !value.is_discarded() && Tree::nests_within(value, deepest_settings - 2);
  tree_->json[name] = is_json ? std::move(value) : Tree::Json(text);
}

void Settings::erase(const std::string& name) { tree_->json.erase(name); }

std::string Settings::dump() const { return Tree::dumped(tree_->json, 2) + '\n'; }

template bool Settings::get(const std::string&) const;
template int Settings::get(const std::string&) const;
template int64_t Settings::get(const std::string&) const;
template double Settings::get(const std::string&) const;
template std::string Settings::get(const std::string&) const;
template Settings Settings::get(const std::string&) const;
template std::vector<int64_t> Settings::get(const std::string&) const;
template std::vector<std::string> Settings::get(const std::string&) const;
template std::vector<Settings> Settings::get(const std::string&) const;
template std::vector<std::vector<int64_t>> Settings::get(const std::string&) const;

template void Settings::set(const std::string&, const bool&);
template void Settings::set(const std::string&, const int&);
template void Settings::set(const std::string&, const int64_t&);
template void Settings::set(const std::string&, const double&);
template void Settings::set(const std::string&, const std::string&);
template void Settings::set(const std::string&, const Settings&);
template void Settings::set(const std::string&, const std::vector<int64_t>&);
template void Settings::set(const std::string&, const std::vector<std::string>&);
template void Settings::set(const std::string&, const std::vector<Settings>&);
template void Settings::set(const std::string&, const std::vector<std::vector<int64_t>>&);

}  // namespace reel::pretrained
