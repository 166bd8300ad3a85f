#pragma once

#include <pthread.h>

#include <atomic>
#include <thread>

namespace reel {

/// Half the cost of a mutex, for a lock that is held for a few instructions.
class SpinLock {
 public:
  void lock() {
    while (held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> held_ = false;
};

/// Makes `fork` take the lock first. Otherwise the child could find it held by a thread that does not exist there.
/// `fork` takes these locks in no particular order, so code that holds one must not take another.
template <auto& Lock>
bool hold_across_fork() {
  const auto unlock = [] { Lock.unlock(); };
  return pthread_atfork([] { Lock.lock(); }, unlock, unlock) == 0;
}

}  // namespace reel
