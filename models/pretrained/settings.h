#pragma once

#include <reel/core/error.h>

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace reel::pretrained {

/// A JSON object of settings, such as a config.json. A setting that is null counts as absent. An error names the
/// setting.
///
///     const int64_t hidden = settings.size("hidden_size", 256);
///     const double dropout = settings.get("dropout", 0.1);
///
/// T is bool, int, int64_t, double, std::string, Settings, or a std::vector of int64_t, std::string or Settings.
class Settings {
 public:
  Settings();
  Settings(const Settings& other);
  Settings& operator=(const Settings& other);
  ~Settings();

  /// `name` stands for the text in errors. It may nest 32 deep. A JSON list becomes the setting "items".
  static Settings parse(std::string_view json, const std::string& name);

  bool has(const std::string& name) const;
  std::vector<std::string> names() const;

  /// Throws if it is absent.
  template <class T>
  T get(const std::string& name) const;

  template <class T>
  T get(const std::string& name, const T& usual) const {
    T value = has(name) ? get<T>(name) : usual;
    if (noted_) noted_->set(name, value);
    return value;
  }

  std::string get(const std::string& name, const char* usual) const { return get(name, std::string(usual)); }

  /// A whole number from 1 to 2^31. With no `usual` it must be there.
  int64_t size(const std::string& name, int64_t usual = 0) const;

  /// What one of some words stands for.
  template <class T>
  T choice(const std::string& name, const std::map<std::string, T>& meanings, const std::string& usual) const {
    const auto found = meanings.find(get(name, usual));
    if (found == meanings.end()) refuse(name);
    return found->second;
  }

  /// Throws unless the setting is absent or has this value: for a variant of a model that is not written.
  template <class T>
  void require(const std::string& name, const T& only) const {
    if (has(name) && get(name, only) != only) refuse(name);
  }

  [[noreturn]] void refuse(const std::string& name) const;

  /// A string as it is, and any other value as JSON.
  std::string text(const std::string& name) const;

  template <class T>
  void set(const std::string& name, const T& value);
  void set(const std::string& name, const char* value) { set(name, std::string(value)); }

  /// Takes the text for JSON, or else for a string: as a user types `64`, `true` or `relu`.
  void set_from_text(const std::string& name, std::string_view text);

  void erase(const std::string& name);

  /// From now on, each setting that is read from this object is written to `noted`, with the value that was taken.
  void note_reads_in(Settings& noted) { noted_ = &noted; }

  /// As a JSON file.
  std::string dump() const;

 private:
  struct Tree;

  std::unique_ptr<Tree> tree_;
  Settings* noted_ = nullptr;
};

}  // namespace reel::pretrained
