#pragma once

#include <reel/core/parameters.h>

#include <map>
#include <span>

namespace reel::optim {

/// A process's way to the other ranks. All that they do together is made of its one call, so that the order of each sum
/// is Reel's own, whatever the library and the network are.
class Link {
 public:
  using Buffers = std::vector<std::span<std::byte>>;

  /// While it lives, it is the `current` of the thread that made it.
  Link(int rank, int size);
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link();

  /// Null for a rank that is alone.
  static Link* current();

  /// Sends `out[r]` to each other rank r, and fills `in[r]` from it. Any thread may call it, but one at a time.
  virtual void exchange(const Buffers& out, const Buffers& in) = 0;

  const int rank, size;
};

/// Replaces contiguous floats by their sum over the ranks, which are added in their order. A rank sends 2 (n - 1) / n
/// times their bytes.
void sum_in_place(Link& link, const Tensor& x);

/// Gives every rank the parameters and buffers of the first.
void broadcast(const Scope& params);

/// The sums over the ranks, where a name that a rank lacks counts as 0.
std::map<std::string, double> all_sum(const std::map<std::string, double>& figures);

/// Throws on a rank whose values differ from the first's, and names one.
void check_agreement(const std::map<std::string, std::string>& values);

}  // namespace reel::optim
