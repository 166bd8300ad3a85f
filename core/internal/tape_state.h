#pragma once

#include <reel/core/internal/access.h>
#include <reel/core/internal/arena.h>
#include <reel/core/internal/call_site.h>
#include <reel/core/internal/modes.h>
#include <reel/core/record.h>

#include <optional>
#include <set>
#include <unordered_map>
#include <vector>

namespace reel::detail {

class HiddenReads;

/// What a tape holds: flat lists that refer to each other by index, so that nothing recurses, not even a destructor.
struct TapeState {
  static constexpr size_t no_node = SIZE_MAX;
  static constexpr size_t none = SIZE_MAX;  ///< stands for "no index" in the other lists

  /// A thread keeps the memory of a tape up to this size, some 20 MiB, for its next.
  static constexpr size_t most_recycled_nodes = 1 << 15;

  /// A tracked tensor, without its elements.
  struct Node {
    explicit Node(const Tensor& x)
        : shape(x.shape()), type(x.type()), storage(x.defined() ? Access::storage(x).id : 0) {}

    Shape shape;
    TensorType type;
    bool is_transposed = false;  ///< it is `view_of` with the last two dimensions swapped
    uint64_t storage;            ///< the id of the storage that holds the elements
    size_t producer = none;      ///< the record that it is an output of
    size_t first_use = none;     ///< the earliest record that reads it
    size_t view_of = no_node;    ///< the node that it is a view of in full, as is or transposed
    size_t last_hook = none;
  };

  /// A parameter, a watched tensor or a tensor of an outer tape: `backward` returns the gradients of these.
  struct Leaf {
    Origin origin;
    size_t node;
    bool is_watched = false;
  };

  struct Range {
    size_t first;
    size_t size;
  };

  struct Record {
    const char* name;
    Precision precision;
    Range inputs;                 ///< in `inputs`
    Range outputs;                ///< in `nodes`
    Range saved;                  ///< in `saved`
    StoredDerivative derivative;  ///< its object is null once freed
  };

  struct SavedTensor {
    explicit SavedTensor(Tensor x = {}) : tensor(std::move(x)) {}

    Tensor tensor;
    uint64_t version = 0;
    std::optional<uint64_t> fingerprint{};  ///< a hash of the elements, where `version` could miss a change
    size_t dropped_by = none;               ///< the checkpoint that computes it again
  };

  /// A call of `checkpoint`. Its records stay on the tape, but what they saved is dropped.
  struct Checkpoint {
    std::function<std::vector<Tensor>(const std::vector<Tensor>&)> function;  ///< empty once freed
    Modes modes{};
    size_t first_record = 0;
    size_t first_buffer_update = 0;
    size_t first_freezing = 0;
    Range saved{};      ///< in `saved`: what its records saved
    Range arguments{};  ///< in `saved` too
  };

  /// A parameter, and whether it was frozen before `freeze` or `unfreeze`.
  struct Freezing {
    Tensor parameter;
    bool was_frozen;
  };

  /// Where a record comes from. It is kept for anomalies, and on a traced tape.
  struct Note {
    const char* op = nullptr;
    CallSite site{};
    bool is_of_derivative = false;  ///< the record is a step of the derivative of `op`, which was called at `site`
  };

  struct Hook {
    size_t node;
    size_t earlier;  ///< the hook before it on that node
    std::function<void(Tensor&)> call;
    bool may_take = false;  ///< it may take the gradient away: see `register_taker`
  };

  /// The result of a layer such as dropout, computed with no `Training` or `Evaluation` guard.
  struct Unguarded {
    size_t node;
    const char* layer;
  };

  /// Sees each op that runs under the tape, recorded or not, once it has its outputs.
  using Tracer =
      std::function<void(const char* op, TensorList inputs, std::span<const Tensor> outputs, bool is_recorded)>;

  struct Hash {
    size_t operator()(Origin origin) const noexcept { return origin.tape * 0x9e3779b97f4a7c15 + origin.number; }
  };

  /// This thread's live tapes form a list that starts here and follows `outer`.
  static inline constinit thread_local TapeState* innermost = nullptr;

  /// How many `NoGrad` guards this thread has.
  static inline constinit thread_local int no_grads = 0;

  /// The id of the newest tape of any thread. Ids rise, and none is 0.
  static inline constinit std::atomic<uint64_t> newest_id = 1;

  /// The tape that ops on this thread record on, or null.
  static TapeState* recording() { return innermost && !innermost->paused ? innermost : nullptr; }

  /// The tape with that id among `first` and those around it, or null.
  static TapeState* find(uint64_t id, TapeState* first = innermost);

  /// The node of `x`, or `no_node` for a constant. A parameter or an outer tape's tensor becomes a leaf on first sight.
  size_t node_of(const char* op, const Tensor& x);

  /// A new node for a tensor like `x`.
  size_t add_node(const Tensor& x);

  /// Gives `x` a new node.
  void track(Tensor& x);
  Origin origin_of(size_t node) const { return {.kind = Origin::taped, .tape = id, .number = node}; }

  void save(const Tensor& x, Origin origin);
  void add_hook(size_t node, std::function<void(Tensor&)> call, bool may_take);

  /// A record's input nodes, until the next record is added.
  std::span<const size_t> inputs_of(size_t record) const {
    return std::span(inputs).subspan(records[record].inputs.first, records[record].inputs.size);
  }

  /// The records from `first_record` on that the `ends` were computed through, from the last to the first.
  std::vector<size_t> records_behind(std::span<const size_t> ends, size_t first_record = 0) const;

  /// Where an op that runs now comes from.
  Note note_here(const char* op) const;
  Note note_on(size_t record) const {
    return record < notes.size() && notes[record].op ? notes[record] : Note{records[record].name};
  }

  uint64_t id = 0;
  TapeState* outer = nullptr;
  bool paused = false;
  Arena derivatives;
  std::vector<Node> nodes;
  std::vector<Record> records;
  std::vector<size_t> inputs;
  std::vector<SavedTensor> saved;
  std::vector<Leaf> leaves;
  std::unordered_map<Origin, size_t, Hash> leaf_positions;  ///< in `leaves`
  std::vector<Hook> hooks;
  std::vector<Checkpoint> checkpoints;
  std::vector<Freezing> freezings;

  // What an optimizer must know of the forward pass.
  std::vector<OldValue> buffer_updates;
  bool reads_outer_tape = false;
  std::set<Origin> untaped;  ///< the untaped results that records have read
  std::vector<Unguarded> unguarded;
  std::vector<const char*> unguarded_input_layers;  ///< indexed by the `number` of an `Origin::unguarded`
  bool has_run_frozen = false;                      ///< an op that was not recorded has read a parameter
  size_t latest = no_node;                          ///< the last result, unless a frozen layer has run since

  // For finding faults.
  size_t differentiating = none;        ///< the record whose derivative is running
  HiddenReads* hidden_reads = nullptr;  ///< of that derivative, if it is being recorded
  bool trusts_derivatives = false;      ///< skips the check for hidden reads: gradcheck tests those numerically
  Tracer tracer;
  std::vector<Note> notes;
};

}  // namespace reel::detail
