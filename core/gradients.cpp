#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/core/gradients.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/caveats.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/row_gradient.h>

#include <algorithm>

namespace reel {

using detail::Access;
using detail::Caveats;
using detail::Origin;
using detail::RowGradient;
using detail::Rows;

namespace {

/// Where to write a new value of `x`: in place, unless someone else holds it.
Tensor writable(const Tensor& x) { return Access::is_exclusive(x) ? x : empty(x.shape(), x.type()); }

/// `gradient` if nobody else can change it, and otherwise a copy.
Tensor owned(Tensor gradient) {
  return !gradient.defined() || Access::is_exclusive(gradient) ? std::move(gradient) : kernels::clone(gradient);
}

const Rows* rows_of(const std::shared_ptr<RowGradient>& gradient) { return gradient ? gradient->rows() : nullptr; }

}  // namespace

Tensor Gradients::Entry::whole() const { return rows ? rows->whole() : gradient; }

void Gradients::Entry::add(const Entry& other) {
  const Rows* ours = rows_of(rows);
  const Rows* theirs = rows_of(other.rows);
  if (theirs && (ours || !whole().defined())) {
    const std::vector<Rows> parts = ours ? std::vector{*ours, *theirs} : std::vector{*theirs};
    rows = std::make_shared<RowGradient>(other.rows->shape(), parts);
    return;
  }
  const Tensor addend = other.whole();
  if (!addend.defined()) return;
  if (rows) gradient = std::exchange(rows, nullptr)->whole();
  if (!gradient.defined()) {
    gradient = kernels::clone(addend);
    return;
  }
  const Tensor sum = writable(gradient);
  kernels::add(gradient, addend, sum);
  gradient = sum;
}

Gradients::Gradients() = default;
Gradients::Gradients(const Gradients& other) = default;
Gradients::Gradients(Gradients&& other) noexcept = default;
Gradients& Gradients::operator=(const Gradients& other) = default;
Gradients& Gradients::operator=(Gradients&& other) noexcept = default;
Gradients::~Gradients() = default;

Gradients::Gradients(std::vector<Entry> entries, std::shared_ptr<const Caveats> caveats)
    : entries_(std::move(entries)), caveats_(std::move(caveats)) {
  for (Entry& entry : entries_) entry.gradient = owned(std::move(entry.gradient));
  std::ranges::sort(entries_, {}, &Entry::origin);
}

size_t Gradients::position(Origin origin) const {
  return std::ranges::lower_bound(entries_, origin, {}, &Entry::origin) - entries_.begin();
}

const Gradients::Entry* Gradients::find(Origin origin) const {
  const size_t i = position(origin);
  return i < entries_.size() && entries_[i].origin == origin ? &entries_[i] : nullptr;
}

void Access::set_gradient(Gradients& gradients, const Tensor& x, Tensor gradient) {
  auto place = gradients.entries_.begin() + static_cast<ptrdiff_t>(gradients.position(origin(x)));
  if (!gradients.find(origin(x))) place = gradients.entries_.insert(place, {origin(x), {}});
  *place = {origin(x), std::move(gradient)};
}

const Rows* Access::rows(const Gradients& gradients, const Tensor& x) {
  const Gradients::Entry* entry = gradients.find(origin(x));
  return entry ? rows_of(entry->rows) : nullptr;
}

const Caveats* Access::caveats(const Gradients& gradients) { return gradients.caveats_.get(); }

Tensor Gradients::operator[](const Tensor& x) const {
  if (caveats_) caveats_->check_whole("gradients", x);
  const Origin origin = Access::origin(x);
  const Entry* entry = find(origin);
  if (entry && (entry->rows || entry->gradient.defined())) return entry->whole();
  if (entry || (Access::is_parameter(x) && x.is_tracked())) return zeros_like(x);
  if (Access::is_parameter(x)) {
    throw Error("gradients: '{}' is frozen", Access::storage(x).registration->name);
  }
  throw Error(
      "gradients: none is kept for this tensor of shape {}; use the tensor that tape.watch returns, or tape.grad",
      x.shape());
}

bool Gradients::contains(const Tensor& x) const {
  if (caveats_) caveats_->check_whole("gradients", x);
  const Entry* entry = find(Access::origin(x));
  return entry && (entry->rows || entry->gradient.defined());
}

Gradients& Gradients::operator+=(const Gradients& other) {
  std::vector<Entry> added;
  for (const Entry& entry : other.entries_) {
    if (find(entry.origin)) {
      entries_[position(entry.origin)].add(entry);
    } else {
      added.push_back({entry.origin, {}});
      added.back().add(entry);
    }
  }
  const auto middle = entries_.insert(entries_.end(), added.begin(), added.end());
  std::ranges::inplace_merge(entries_, middle, {}, &Entry::origin);
  if (other.caveats_) {
    auto both = std::make_shared<Caveats>(*other.caveats_);
    if (caveats_) both->merge(*caveats_);
    caveats_ = std::move(both);
  }
  return *this;
}

Gradients& Gradients::operator*=(double factor) {
  for (Entry& entry : entries_) {
    if (const Rows* rows = rows_of(entry.rows)) {
      entry.rows = std::make_shared<RowGradient>(entry.rows->shape(), std::span(rows, 1));
      const Tensor& values = entry.rows->rows()->values;
      kernels::scale(values, factor, values);
      continue;
    }
    if (entry.rows) entry.gradient = std::exchange(entry.rows, nullptr)->whole();
    if (!entry.gradient.defined()) continue;
    const Tensor scaled = writable(entry.gradient);
    kernels::scale(entry.gradient, factor, scaled);
    entry.gradient = scaled;
  }
  return *this;
}

}  // namespace reel
