#pragma once

#include <utility>

namespace reel::detail {

template <class Signature>
class FunctionRef;

/// A callback parameter that neither allocates nor owns.
template <class... Args>
class FunctionRef<void(Args...)> {
 public:
  template <class F>
  FunctionRef(const F& function)
      : function_(&function),
        call_([](const void* f, Args... args) { (*static_cast<const F*>(f))(std::forward<Args>(args)...); }) {}

  void operator()(Args... args) const { call_(function_, std::forward<Args>(args)...); }

 private:
  const void* function_;
  void (*call_)(const void*, Args...);
};

}  // namespace reel::detail
