#pragma once

#include <reel/models/seq2seq/family.h>

#include <algorithm>

// A typed configuration lists its fields once, and these two take them to settings and back.
namespace reel::seq2seq {

template <class T>
std::string name_of(const std::map<std::string, T>& names, const T& value) {
  return std::find_if(names.begin(), names.end(), [&](const auto& entry) { return entry.second == value; })->first;
}

struct FieldWriter {
  template <class T>
  void operator()(const char* name, const T& value) {
    settings.set(name, value);
  }

  template <class T>
  void operator()(const char* name, const T& value, const std::map<std::string, T>& names) {
    settings.set(name, name_of(names, value));
  }

  Settings settings;
};

/// A setting that is absent keeps its default, so that a new one stops no stored model from opening.
struct FieldReader {
  template <class T>
  void operator()(const char* name, T& value) const {
    value = settings.get(name, value);
  }

  template <class T>
  void operator()(const char* name, T& value, const std::map<std::string, T>& names) const {
    value = settings.choice(name, names, name_of(names, value));
  }

  const Settings& settings;
};

}  // namespace reel::seq2seq
