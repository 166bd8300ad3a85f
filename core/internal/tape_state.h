#pragma once

#include <reel/core/internal/call_site.h>
#include <reel/core/precision.h>
#include <reel/core/record.h>

#include <unordered_map>
#include <vector>

namespace reel::detail {

/// What a tape holds: flat lists that refer to each other by index, so that nothing recurses, not even a destructor.
struct TapeState {
  static constexpr size_t no_node = SIZE_MAX;

  /// A tracked tensor, without its elements.
  struct Node {
    Shape shape;
    TensorType type;
    Origin reported_as{};           ///< set on leaves and watched tensors, whose gradients `backward` returns
    size_t first_use = SIZE_MAX;    ///< the earliest record that reads it
    size_t transpose_of = no_node;  ///< the node that this is a view of, with the last two dimensions swapped
  };

  struct Range {
    size_t first;
    size_t size;
  };

  struct Record {
    const char* name;
    Precision precision;
    Range inputs;                               ///< in `inputs`
    Range outputs;                              ///< in `nodes`
    Range saved;                                ///< in `saved`
    std::function<void(Backward&)> derivative;  ///< empty once freed
  };

  struct SavedTensor {
    Tensor tensor;
    uint64_t version = 0;
  };

  /// What is known of a record beyond what backward needs. It is kept for anomalies, and on a traced tape.
  struct Note {
    const char* op = nullptr;
    CallSite site{};
    bool is_of_derivative = false;  ///< the record is a step of the derivative of `op`, which was called at `site`
    std::vector<Tensor> inputs{}, outputs{};  ///< on a traced tape
  };

  struct Hook {
    size_t node;
    std::function<void(Tensor&)> call;
    bool may_take = false;
  };

  struct Hash {
    size_t operator()(Origin origin) const noexcept { return origin.tape * 0x9e3779b97f4a7c15 + origin.node; }
  };

  /// This thread's live tapes form a list that starts here and follows `outer`.
  static inline constinit thread_local TapeState* innermost = nullptr;

  /// The tape that ops on this thread record on, or null.
  static TapeState* recording() { return innermost && !innermost->paused ? innermost : nullptr; }

  /// The live tape of this thread with that id, or null.
  static TapeState* find(uint64_t id);

  /// The node of `x`, or `no_node` for a constant. A parameter or an outer tape's tensor becomes a leaf on first sight.
  size_t node_of(const char* op, const Tensor& x);

  /// Gives `x` a new node.
  void track(Tensor& x);

  /// A record's input nodes, until the next record is added.
  std::span<const size_t> inputs_of(size_t record) const {
    return std::span(inputs).subspan(records[record].inputs.first, records[record].inputs.size);
  }

  Note note_on(size_t record) const {
    return record < notes.size() && notes[record].op ? notes[record] : Note{records[record].name};
  }

  uint64_t id = 0;
  TapeState* outer = nullptr;
  bool paused = false;
  bool is_traced = false;             ///< its notes keep every op's inputs and outputs
  size_t differentiating = SIZE_MAX;  ///< the record whose derivative is running
  std::vector<Node> nodes;
  std::vector<Record> records;
  std::vector<size_t> inputs;
  std::vector<SavedTensor> saved;
  std::unordered_map<Origin, size_t, Hash> leaves;
  std::vector<Tensor>* leaves_met = nullptr;  ///< if set, gets each new leaf
  std::vector<Note> notes;
  std::vector<Hook> hooks;
};

}  // namespace reel::detail
