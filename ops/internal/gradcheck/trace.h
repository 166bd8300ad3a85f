#pragma once

#include <reel/ops/internal/gradcheck/objective.h>

#include <map>
#include <set>

namespace reel::checking {

/// The values of one evaluation, kept safe from later changes to the objective's tensors.
class Trace {
 public:
  /// An op on the tape.
  struct Op {
    const char* name;
    Tensors inputs, outputs;
    std::vector<std::optional<TapeState::Note>> cuts;  ///< behind each input
    bool is_users;
    bool has_narrowed;  ///< it is a user's, and read its inputs as f32 during a check
  };

  /// Without `copies`, the trace is good only while the objective's tensors have their present values.
  Trace(const Objective& objective, bool copies);

  /// Give the tracer to a Pass, and then call `finish` with that Pass.
  TapeState::Tracer tracer();
  void finish(const Pass& pass);

  /// Whether the same ops ran, on the same shapes.
  bool is_like(const Trace& other) const;

  /// Undefined for a node that is not of floats, or came later.
  const Tensor& value(size_t node) const;

  /// If the constant `x` was computed from a detached value, the first op that read that value.
  std::optional<TapeState::Note> cut_behind(const Tensor& x) const;

  std::vector<Op> ops;  ///< one for each record

 private:
  using View = std::tuple<uint64_t, int64_t, std::vector<int64_t>>;  // a storage's id, an offset, and sizes and strides
  static View view_of(const Tensor& x);

  void add_record(const char* name, TensorList inputs, std::span<const Tensor> outputs);
  void follow_cut(const char* name, TensorList inputs, std::span<const Tensor> outputs);
  Tensor kept(const Tensor& x);

  bool copies_;
  std::set<uint64_t> changing_;                            // ids of the objective's storages
  std::set<uint64_t> tracked_;                             // and of all that have a tracked tensor
  std::map<std::pair<View, uint64_t>, Tensor> snapshots_;  // by view and version
  std::map<View, TapeState::Note> cut_views_;
  std::map<uint64_t, TapeState::Note> cut_storages_;
  Tensors values_;
};

/// Evaluates the objective, and keeps only the trace, with copies.
Trace trace_of(const Objective& objective);

}  // namespace reel::checking
