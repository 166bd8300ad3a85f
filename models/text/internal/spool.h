#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace reel::text {

/// A list of byte strings that may outgrow memory. Past 16 MiB, they go to a nameless file in TMPDIR.
class Spool {
 public:
  Spool() = default;
  Spool(const Spool&) = delete;
  Spool& operator=(const Spool&) = delete;
  ~Spool();

  void push_back(std::string_view bytes);
  int64_t size() const { return std::ssize(offsets_) - 1; }
  std::string operator[](int64_t i) const;

 private:
  void spill();

  std::vector<uint64_t> offsets_{0};
  std::string tail_;  // what follows the file's bytes
  int file_ = -1;
};

}  // namespace reel::text
