#pragma once

#include <reel/core/parameters.h>

#include <map>
#include <span>

namespace reel::optim {

/// A process's connection to the other ranks. Every collective operation is built on `exchange`, so Reel decides the
/// order of each sum, whatever the MPI library and the network.
class Link {
 public:
  using Buffers = std::vector<std::span<std::byte>>;

  /// While it lives, `current()` returns it on the thread that made it.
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

/// Replaces the contiguous floats `x` by their sum over the ranks, added in rank order. Each of n ranks sends
/// 2 (n - 1) / n times the bytes of `x`.
void sum_in_place(Link& link, const Tensor& x);

/// Gives every rank the parameters and buffers of the first.
void broadcast(const Scope& params);

/// The sums over the ranks, where a name that a rank lacks counts as 0.
std::map<std::string, double> all_sum(const std::map<std::string, double>& figures);

/// Throws on a rank whose values differ from the first rank's, and names one that differs.
void check_agreement(const std::map<std::string, std::string>& values);

}  // namespace reel::optim
