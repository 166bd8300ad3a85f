#include <reel/core/internal/access.h>
#include <reel/core/internal/registration.h>

namespace reel::detail {

void StorageRef::note_replacement(const StorageRef& replacement) const noexcept {
  if (!storage_ || !replacement.storage_ || replacement.storage_ == storage_) return;
  Registration* const incoming = replacement.storage_->registration;
  if (holder_ == Holder::other) {  // a layer that had other weights for a while may be getting its own back
    incoming->is_replaced = false;
    return;
  }
  Registration& own = *storage_->registration;
  if (holder_ != Holder::model || own.model_handles > 1) return;
  // A whole layer may give way to a new one, or to another of the same store. That is saved and trained in its place.
  const bool is_new_layer = replacement.holder_ == Holder::model && incoming->model_handles == 1;
  if (!is_new_layer && !(incoming && incoming->store == own.store)) own.is_replaced = true;
}

void check_not_replaced(const char* op, const Parameter& parameter) {
  if (!Access::storage(parameter.value).registration->is_replaced) return;
  throw Error(
      "{}: the model no longer reads '{}', since `=` pointed it at another tensor and left the old values in the "
      "store; to change the values, write x.assign(values) in place of x = values",
      op, parameter.name);
}

bool is_unset(const Tensor& parameter) {
  const Storage& storage = Access::storage(parameter);
  return storage.registration->initialize && storage.version == 0 && parameter.numel() > 0;
}

void check_is_set(const char* op, const Parameter& parameter) {
  if (!is_unset(parameter.value)) return;
  throw Error("{}: '{}' has no values, since its store has .initialize = false; call load first", op, parameter.name);
}

}  // namespace reel::detail
