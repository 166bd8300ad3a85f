#include <reel/core/cpu/basic.h>
#include <reel/core/internal/old_values.h>
#include <reel/core/internal/registration.h>

#include <algorithm>
#include <unordered_map>

namespace reel::detail {

OldValue::OldValue(const Tensor& x)
    : tensor(detach(x)), elements(kernels::clone(x)), version(Access::elements(x).version) {}

void OldValue::undo() const {
  write_back();
  Storage& storage = Access::elements(tensor);
  storage.version = version;
  // Packed copies are looked up by version, and a later write will reuse their version number for other values.
  if (storage.registration) storage.registration->packed.clear();
}

std::vector<OldValue> oldest_of_each(std::span<const OldValue> values) {
  std::vector<OldValue> oldest;
  std::unordered_map<const Storage*, std::vector<size_t>> positions;  // in `oldest`, of the views of each storage
  for (const OldValue& value : values) {
    std::vector<size_t>& views = positions[&Access::storage(value.tensor)];
    const auto same =
        std::ranges::find_if(views, [&](size_t i) { return Access::is_same_view(oldest[i].tensor, value.tensor); });
    if (same == views.end()) {
      views.push_back(oldest.size());
      oldest.push_back(value);
    } else if (value.version < oldest[*same].version) {
      oldest[*same] = value;
    }
  }
  std::ranges::sort(oldest, std::greater(), &OldValue::version);
  return oldest;
}

}  // namespace reel::detail
