#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/core/gradients.h>
#include <reel/core/internal/access.h>

#include <algorithm>

namespace reel {

using detail::Access;
using detail::Origin;

namespace {

/// Where to write a new value of `x`: in place, unless someone else holds it.
Tensor writable(const Tensor& x) { return Access::is_exclusive(x) ? x : empty(x.shape(), x.type()); }

}  // namespace

size_t Gradients::position(Origin origin) const {
  const auto before = [&](const Entry& entry) {
    return std::pair(entry.origin.tape, entry.origin.node) < std::pair(origin.tape, origin.node);
  };
  return std::partition_point(entries_.begin(), entries_.end(), before) - entries_.begin();
}

const Gradients::Entry* Gradients::find(Origin origin) const {
  const size_t i = position(origin);
  return i < entries_.size() && entries_[i].origin == origin ? &entries_[i] : nullptr;
}

void Gradients::add(Origin origin, Tensor gradient) {
  const size_t i = position(origin);
  if (!find(origin)) entries_.insert(entries_.begin() + static_cast<ptrdiff_t>(i), {origin, {}});
  if (!gradient.defined()) return;
  Tensor& total = entries_[i].gradient;
  if (total.defined()) {
    const Tensor sum = writable(total);
    kernels::add(total, gradient, sum);
    total = sum;
  } else {
    total = Access::is_exclusive(gradient) ? std::move(gradient) : kernels::clone(gradient);
  }
}

void Access::set_gradient(Gradients& gradients, const Tensor& x, Tensor gradient) {
  gradients.add(origin(x), {});
  gradients.entries_[gradients.position(origin(x))].gradient = std::move(gradient);
}

Tensor Gradients::operator[](const Tensor& x) const {
  const Origin origin = Access::origin(x);
  const Entry* entry = find(origin);
  if (entry && entry->gradient.defined()) return entry->gradient;
  if (entry || (origin.tape == Origin::parameter && x.is_tracked())) return zeros_like(x);
  if (origin.tape == Origin::parameter) throw Error("gradients: this parameter of shape {} is frozen", x.shape());
  throw Error(
      "gradients: none is kept for this tensor of shape {}; use the tensor that tape.watch returns, or tape.grad",
      x.shape());
}

bool Gradients::contains(const Tensor& x) const {
  const Entry* entry = find(Access::origin(x));
  return entry && entry->gradient.defined();
}

Gradients& Gradients::operator+=(const Gradients& other) {
  for (const Entry& entry : other.entries_) add(entry.origin, entry.gradient);
  return *this;
}

Gradients& Gradients::operator*=(double factor) {
  for (Entry& entry : entries_) {
    if (!entry.gradient.defined()) continue;
    const Tensor scaled = writable(entry.gradient);
    kernels::scale(entry.gradient, factor, scaled);
    entry.gradient = scaled;
  }
  return *this;
}

}  // namespace reel
