#pragma once

#if __has_include(<catch2/catch_all.hpp>)
#include <catch2/catch_all.hpp>
using Catch::Approx;
template <class T>
using Matcher = Catch::Matchers::MatcherBase<T>;
#else
#include <catch2/catch.hpp>
template <class T>
using Matcher = Catch::MatcherBase<T>;
#endif

#include <reel/core/file.h>
#include <reel/ops/gradcheck_matcher.h>

#include <filesystem>

#include "values.h"

/// The gradient of `f` at `x`, of its sum if it has several elements.
Tensor gradient(const std::function<Tensor(const Tensor&)>& f, const Tensor& x);

/// Each element is within `tolerance * (1 + |expected|)`. A NaN matches a NaN, and an infinity itself.
class Near : public Matcher<Tensor> {
 public:
  explicit Near(const Tensor& expected, double tolerance = 1e-6);  ///< the shapes must be equal too
  Near(std::initializer_list<double> expected, double tolerance = 1e-6);

  bool match(const Tensor& actual) const override;
  std::string describe() const override;

 private:
  Tensor expected_;
  double tolerance_;
  bool any_shape_ = false;
};

/// Text, or the message of an exception, that holds each of some parts.
class Says : public Matcher<std::string> {
 public:
  template <class... Parts>
  explicit Says(const Parts&... parts) : parts_{parts...} {}

  bool match(const std::string& text) const override;
  std::string describe() const override;

 private:
  Strings parts_;
};

/// A new folder, removed with all that it holds at the end of the scope.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  std::string operator/(const std::string& name) const { return path_ / name; }

  /// Returns the file's path.
  std::string write(const std::string& name, std::string_view bytes) const;

 private:
  std::filesystem::path path_;
};

/// Runs `body` under each instruction set of this CPU, and names it in failures.
void on_each_instruction_set(const std::function<void()>& body);

/// Sets the thread count until the end of the scope.
class Threads {
 public:
  explicit Threads(int count) { set_num_threads(count); }
  Threads(const Threads&) = delete;
  Threads& operator=(const Threads&) = delete;
  ~Threads() { set_num_threads(before_); }

 private:
  int before_ = num_threads();
};

template <>
struct Catch::StringMaker<Tensor> {
  static std::string convert(const Tensor& x) { return to_string(x); }
};

/// A function of one tensor, x.
#define OF_X(expression) [&](const Tensor& x) { return expression; }
