#include <reel/core/error.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/call_site.h>
#include <reel/core/internal/op_call.h>
#include <reel/core/internal/registration.h>

#include <algorithm>

namespace reel {

std::string detail::with_op_call(std::string message) {
  if (!OpCall::innermost) return message;
  std::vector<const Registration*> named;
  const auto add_name_of = [&](const Tensor& x) {
    const Registration* registration = x.defined() ? Access::storage(x).registration : nullptr;
    if (!registration || std::ranges::count(named, registration) > 0) return;
    named.push_back(registration);
    message += fmt::format("\n  with the {} {}, of shape {}", Access::is_weight(x) ? "parameter" : "buffer",
                           registration->name, registration->shape);
  };
  for (const OpCall* call = OpCall::innermost; call; call = call->outer_) {
    for (const Tensor* x : call->operands_) {
      if (x) add_name_of(*x);
    }
    for (size_t i = 0; call->list_ && i < call->list_->size(); ++i) add_name_of((*call->list_)[i]);
  }
  const std::string location = CallSite::here().location();
  return message.find(location) != std::string::npos ? message : fmt::format("{}\n  at {}", message, location);
}

}  // namespace reel
