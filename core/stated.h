#pragma once

namespace reel {

/// An option that knows whether anyone has set it, so that its default can depend on the model. It is written and read
/// as a plain T.
template <class T>
struct Stated {
  Stated() = default;
  Stated(T given) : value(given), is_stated(true) {}
  operator T() const { return value; }

  /// An option that has this value, but was not set.
  static Stated by_default(T usual) {
    Stated option;
    option.value = usual;
    return option;
  }

  /// Gives it another default, which a value that was set overrides.
  void set_default(T usual) {
    if (!is_stated) value = usual;
  }

  T value{};
  bool is_stated = false;
};

}  // namespace reel
