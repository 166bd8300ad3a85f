#include <reel/core/internal/access.h>
#include <reel/core/internal/registration.h>
#include <reel/core/internal/view.h>

namespace reel::detail {

void StorageRef::note_replacement(const StorageRef& replacement) const noexcept {
  if (!storage_ || !replacement.storage_ || replacement.storage_ == storage_) return;
  Registration* const incoming = replacement.storage_->registration;
  if (holder_ == Holder::other) {  // a layer that had other weights for a while may be getting its own back
    incoming->replaced = Replaced::no;
    return;
  }
  Registration& own = *storage_->registration;
  if (holder_ != Holder::model || own.model_handles > 1) return;
  // A whole layer may give way to a new one, or to another of the same store. That is saved and trained in its place.
  const bool is_new_layer = replacement.holder_ == Holder::model && incoming->model_handles == 1;
  if (is_new_layer || (incoming && incoming->store == own.store)) return;
  own.replaced = replacement.storage_->was_recorded ? Replaced::by_result : Replaced::yes;
}

void check_not_replaced(const char* op, const Parameter& parameter) {
  if (Access::storage(parameter.value).registration->replaced == Replaced::no) return;
  throw Error(
      "{}: the model no longer reads '{}', since `=` pointed it at another tensor and left the old values in the "
      "store; to change the values, write x.assign(values) in place of x = values",
      op, parameter.name);
}

void prepare_write(const Tensor& view, bool overwrites_view) {
  Registration& registration = *Access::storage(view).registration;
  if (!registration.initialize) return;
  const auto initialize = std::exchange(registration.initialize, nullptr);
  if (overwrites_view && view.numel() == registration.shape.numel()) return;
  initialize(view::reshaped(Access::whole(view), registration.shape));
}

void check_is_set(const char* op, const Parameter& parameter) {
  if (!Access::storage(parameter.value).registration->initialize) return;
  throw Error("{}: '{}' has no values, since its store has .initialize = false; call load first", op, parameter.name);
}

}  // namespace reel::detail
