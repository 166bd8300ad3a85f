#pragma once

#include <utility>

namespace reel::detail {

/// One T for each thread that asks. A static's destructor may ask after the thread's own objects have gone, and then
/// gets a new one.
template <class T>
class PerThread {
 public:
  static T& get() { return instance ? *instance : make(); }

  /// Null if this thread has none.
  static T* find() { return instance; }

 private:
  [[gnu::noinline]] static T& make() {
    thread_local const struct Owner {
      ~Owner() { delete std::exchange(instance, nullptr); }
    } owner;
    instance = new T;
    return *instance;
  }

  static inline constinit thread_local T* instance = nullptr;
};

}  // namespace reel::detail
