#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/core/internal/anomaly.h>
#include <reel/core/internal/hidden_reads.h>
#include <reel/core/internal/per_thread.h>
#include <reel/core/internal/recomputation.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/setting.h>
#include <reel/core/internal/sweep.h>

#include <algorithm>

namespace reel::detail {
namespace {

Tensor sum_of(const Tensor& a, const Tensor& b) {
  const Tensor sum = empty(a.shape(), a.type());
  kernels::add(a, b, sum);
  return record("add", {a, b}, sum, saving(), [](Backward& backward) {
    backward.add(0, backward.grad());
    backward.add(1, backward.grad());
  });
}

uint64_t version_of(const Tensor& x) { return Access::elements(x).version; }

[[noreturn]] void fail_as_changed(const char* op, const Tensor& x) {
  const Registration* registration = Access::storage(x).registration;
  throw Error(
      "{}: {} that it saved has been changed since, as by an optimizer step before backward", op,
      registration ? fmt::format("the '{}'", registration->name) : fmt::format("a tensor of shape {}", x.shape()));
}

}  // namespace

Sweep::Sweep(TapeState& tape, Mode mode, std::vector<size_t> wanted)
    : tape_(tape), mode_(mode), wanted_(std::move(wanted)), pages_(tape.nodes.size() / page_size + 1) {
  for (size_t node : wanted_) {
    slot(node).wanted = true;
    slot(node).needed = true;
  }
  if (detecting_anomalies) inspector = check_backward;
}

/// Its pages are left for the thread's next sweep.
Sweep::~Sweep() {
  SparePages* spare = PerThread<SparePages>::find();
  for (std::unique_ptr<Page>& page : pages_) {
    if (!page || !spare || spare->count == spare->pages.size()) continue;
    for (Slot& slot : *page) {
      Access::release(slot.gradient);
      slot.deferred = nullptr;
      slot.wanted = slot.needed = slot.owned = false;
    }
    spare->pages[spare->count++] = std::move(page);
  }
}

Sweep::Page& Sweep::add_page(size_t page) {
  if (page >= pages_.size()) pages_.resize(page + 1);
  SparePages& spare = PerThread<SparePages>::get();
  pages_[page] = spare.count > 0 ? std::move(spare.pages[--spare.count]) : std::make_unique<Page>();
  return *pages_[page];
}

void Sweep::seed(size_t node, const Tensor& upstream) {
  seeds_.push_back(node);
  accumulate(node, upstream);
}

void Sweep::run() {
  size_t first_record = tape_.records.size();
  std::vector<size_t> hooked;
  for (size_t node : wanted_) {
    first_record = std::min(first_record, tape_.nodes[node].first_use);
    if (tape_.nodes[node].last_hook != TapeState::none) hooked.push_back(node);
  }
  run_from(seeds_, first_record, std::move(hooked));
  flush_all();
  drop_recomputed(TapeState::none);
}

/// `hooked` are the needed nodes with hooks that these records did not compute.
void Sweep::run_from(std::span<const size_t> seeds, size_t first_record, std::vector<size_t> hooked) {
  const std::vector<size_t> records = tape_.records_behind(seeds, first_record);

  // In forward order, mark the nodes that are computed from a needed one.
  for (size_t i = records.size(); i-- > 0;) {
    const size_t record = records[i];
    if (!needs_an_input(record)) continue;
    const auto [first, size] = tape_.records[record].outputs;
    for (size_t node = first; node < first + size; ++node) {
      slot(node).needed = true;
      if (tape_.nodes[node].last_hook != TapeState::none) hooked.push_back(node);
    }
  }

  // A gradient is final once backward has passed the earliest record that reads its node. Sort the hooked nodes so that
  // the next one due is at the back.
  const auto due = [&](size_t node) { return std::pair(tape_.nodes[node].first_use, ~tape_.nodes[node].last_hook); };
  std::ranges::sort(hooked, {}, due);
  hooked.erase(std::unique(hooked.begin(), hooked.end()), hooked.end());

  // In backward order, call the hooks that are due and differentiate each record.
  for (size_t record : records) {
    while (!hooked.empty() && tape_.nodes[hooked.back()].first_use > record) {
      call_hooks(hooked.back());
      hooked.pop_back();
    }
    if (!recomputed_.empty() && tape_.differentiating == TapeState::none) drop_recomputed(record);
    visit(record);
  }
  for (; !hooked.empty(); hooked.pop_back()) call_hooks(hooked.back());
}

bool Sweep::needs_an_input(size_t record) {
  return std::ranges::any_of(tape_.inputs_of(record), [&](size_t node) { return is_needed(node); });
}

void Sweep::visit(size_t record) {
  const auto [first, size] = tape_.records[record].outputs;
  bool reached = false;
  for (size_t node = first; node < first + size; ++node) {
    if (slot(node).deferred) flush(node);
    reached |= slot(node).gradient.defined();
  }
  if (!reached) return;
  if (needs_an_input(record)) {
    if (inspector) {
      inspector(*this, record, [&] { differentiate(record); });
    } else {
      differentiate(record);
    }
  }
  for (size_t node = first; node < first + size; ++node) {
    if (!slot(node).wanted) Access::release(slot(node).gradient);
  }
}

void Sweep::differentiate(size_t index) {
  TapeState::Record& record = tape_.records[index];
  if (!record.derivative.object) {
    throw Error("{}: an earlier backward has freed this record; tape.grad keeps the records", record.name);
  }
  const Profiled profiled(record.name, true);
  const PrecisionGuard guard(record.precision);
  // Taken out of the list, which moves if the derivative is recorded.
  const void* derivative = record.derivative.object.get();
  const auto call = record.derivative.call;
  decltype(record.derivative.object) consumed(nullptr, nullptr);
  if (mode_ == Mode::consume) consumed = std::move(record.derivative.object);
  const auto [first, size] = record.saved;
  const Setting differentiating(tape_.differentiating, index);
  std::unique_ptr<HiddenReads> hidden_reads;
  if (mode_ == Mode::record && !tape_.trusts_derivatives) hidden_reads = std::make_unique<HiddenReads>(tape_, index);
  Backward backward(*this, index);
  call(derivative, backward);

  // `Tape::backward` frees what the record saved.
  if (mode_ != Mode::consume) return;
  for (size_t i = first; i < first + size; ++i) {
    Access::release(tape_.saved[i].tensor);
    tape_.saved[i].dropped_by = TapeState::none;
  }
}

/// In the order in which they were registered.
void Sweep::call_hooks(size_t node) {
  std::vector<size_t> hooks;
  for (size_t i = tape_.nodes[node].last_hook; i != TapeState::none; i = tape_.hooks[i].earlier) hooks.push_back(i);
  for (; !hooks.empty(); hooks.pop_back()) call_hook(hooks.back());
}

void Sweep::call_hook(size_t index) {
  const TapeState::Hook hook = tape_.hooks[index];  // a copy, since a hook may add to the list
  Slot& own = slot(hook.node);
  flush(hook.node);
  if (!own.gradient.defined()) return;
  if (!hook.may_take) flush_all();  // the hook may change a deferred product's factor, as by stepping a weight
  Tensor gradient = mode_ == Mode::record ? own.gradient : destination(hook.node).tensor;
  hook.call(gradient);
  own.owned = false;
  if (hook.may_take && !gradient.defined()) {
    own.gradient = {};
    return;
  }
  const TapeState::Node& node = tape_.nodes[hook.node];
  if (!gradient.defined() || gradient.shape() != node.shape || gradient.type() != node.type) {
    throw Error("register_hook: a hook left {} {} as the gradient of {} {}", gradient.dtype(), gradient.shape(),
                node.type.dtype, node.shape);
  }
  if (mode_ == Mode::record && !gradient.is_tracked()) tape_.track(gradient);
  own.gradient = mode_ == Mode::record ? gradient : detach(gradient);
}

Tensor Sweep::saved(size_t record, size_t position) {
  if (is_dropped(tape_.saved[position])) recompute(tape_, position, recomputed_);
  const TapeState::SavedTensor& entry = tape_.saved[position];
  const Tensor& x = entry.tensor;
  if (!x.defined()) return x;
  const bool was_checked = entry.dropped_by != TapeState::none;  // `recompute` has compared its fingerprint
  if (version_of(x) != entry.version ||
      (entry.fingerprint && !was_checked && kernels::fingerprint(x) != entry.fingerprint)) {
    fail_as_changed(tape_.records[record].name, x);
  }
  if (tape_.hidden_reads) tape_.hidden_reads->note_saved(x);
  return x;
}

/// Lets go of what was computed again for the checkpoints that lie after `next_record`, or for all if that is none.
void Sweep::drop_recomputed(size_t next_record) {
  for (; !recomputed_.empty(); recomputed_.pop_back()) {
    if (next_record != TapeState::none && tape_.checkpoints[recomputed_.back()].first_record <= next_record) return;
    drop_again(tape_, recomputed_.back());
  }
}

/// Whether a node is a view whose own gradient nobody looks at, so that it may go straight to the original.
bool Sweep::can_bypass(size_t node) {
  const TapeState::Node& view = tape_.nodes[node];
  return view.view_of != TapeState::no_node && view.last_hook == TapeState::none && !slot(node).wanted && !inspector;
}

/// The node that takes a gradient for `node`.
size_t Sweep::receiver(size_t node) {
  while (can_bypass(node) && !tape_.nodes[node].is_transposed) node = tape_.nodes[node].view_of;
  return node;
}

void Sweep::accumulate(size_t node, const Tensor& gradient) {
  Slot& sum = slot(node);
  if (!sum.gradient.defined()) {
    sum.gradient = gradient;
    if (mode_ != Mode::record) Access::set_origin(sum.gradient, {});
    sum.owned = false;
  } else if (mode_ != Mode::record && (sum.owned || Access::is_exclusive(sum.gradient))) {
    kernels::add(sum.gradient, gradient, sum.gradient);
  } else {
    sum.gradient = sum_of(sum.gradient, gradient);
  }
}

Destination Sweep::destination(size_t node) {
  Slot& sum = slot(node);
  const bool accumulate = sum.gradient.defined();
  if (!accumulate) {
    sum.gradient = empty(tape_.nodes[node].shape, tape_.nodes[node].type);
  } else if (!sum.owned && !Access::is_exclusive(sum.gradient)) {
    sum.gradient = kernels::clone(sum.gradient);
  }
  sum.owned = true;
  return {sum.gradient, accumulate};
}

void Sweep::defer(size_t record, size_t node, const Tensor& left, const Tensor& right, Multiply multiply) {
  constexpr int64_t deep_enough = 256;  // a deeper product is no faster, and its factors leave the cache
  if (inspector) return multiply({left}, {right}, destination(node));
  node = receiver(node);
  // A transpose that is taken afresh at each step would otherwise keep the steps apart.
  // NOLINTNEXTLINE(readability-suspicious-call-argument): (a^T b)^T is b^T a
  if (can_bypass(node)) return defer(record, tape_.nodes[node].view_of, right, left, multiply);
  std::unique_ptr<Deferred>& deferred = slot(node).deferred;
  if (deferred && deferred->precision != precision()) flush(node);
  if (!deferred) {
    deferred = std::make_unique<Deferred>(Deferred{tape_.records[record].name, precision(), multiply});
    constexpr size_t usual_count = 32;
    deferred->lefts.reserve(usual_count);
    deferred->rights.reserve(usual_count);
    deferring_.push_back(node);
  }
  deferred->lefts.push_back(left);
  deferred->rights.push_back(right);
  deferred->depth += left.size(-2);
  deferred->versions += version_of(left) + version_of(right);
  if (deferred->depth >= deep_enough || record == tape_.nodes[node].first_use) flush(node);
}

void Sweep::flush(size_t node) {
  const std::unique_ptr<Deferred> deferred = std::move(slot(node).deferred);
  if (!deferred) return;
  uint64_t versions = 0;
  for (size_t i = 0; i < deferred->lefts.size(); ++i) {
    versions += version_of(deferred->lefts[i]) + version_of(deferred->rights[i]);
  }
  if (versions != deferred->versions) {
    throw Error("{}: another op's derivative has changed a tensor that this one reads; a hook may do that",
                deferred->op);
  }
  const Profiled profiled(deferred->op, true);
  const PrecisionGuard guard(deferred->precision);
  deferred->multiply(deferred->lefts, deferred->rights, destination(node));
}

std::shared_ptr<RowGradient> Sweep::take_rows(size_t node) {
  const auto kept = kept_rows_.extract(node);
  if (!kept || kept.mapped().parts.empty()) return nullptr;
  if (!gradient(node).defined()) return std::make_shared<RowGradient>(tape_.nodes[node].shape, kept.mapped().parts);
  for (const Rows& part : kept.mapped().parts) add_rows(part, destination(node).tensor);
  return nullptr;
}

void Sweep::flush_all() {
  for (size_t node : deferring_) flush(node);
  deferring_.clear();
}

}  // namespace reel::detail
