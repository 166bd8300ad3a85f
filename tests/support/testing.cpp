#include "testing.h"

#include <algorithm>
#include <fstream>

Tensor gradient(const std::function<Tensor(const Tensor&)>& f, const Tensor& x) {
  Tape tape;
  const Tensor watched = tape.watch(x);
  return tape.backward(sum(f(watched)))[watched];
}

Near::Near(const Tensor& expected, double tolerance) : expected_(detach(expected)), tolerance_(tolerance) {}

Near::Near(std::initializer_list<double> expected, double tolerance)
    : expected_(tensor(std::vector(expected))), tolerance_(tolerance), any_shape_(true) {}

bool Near::match(const Tensor& actual) const {
  const auto is_near = [&](double a, double e) {
    return std::isfinite(e) ? std::abs(a - e) <= tolerance_ * (1 + std::abs(e))
                            : a == e || (std::isnan(a) && std::isnan(e));
  };
  return (any_shape_ || actual.shape() == expected_.shape()) &&
         std::ranges::equal(actual.to_vector<double>(), expected_.to_vector<double>(), is_near);
}

std::string Near::describe() const { return fmt::format("should be within {} of {}", tolerance_, expected_); }

bool Says::match(const std::string& text) const {
  return std::ranges::all_of(parts_, [&](const std::string& part) { return text.find(part) != std::string::npos; });
}

std::string Says::describe() const { return "should hold " + Catch::Detail::stringify(parts_); }

Scratch::Scratch() {
  std::string name = std::filesystem::temp_directory_path() / "reel-XXXXXX";
  REQUIRE(mkdtemp(name.data()));
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  remove_all(path_, ignored);
}

std::string Scratch::write(const std::string& name, std::string_view bytes) const {
  create_directories((path_ / name).parent_path());
  std::ofstream(path_ / name, std::ios::binary) << bytes;
  return path_ / name;
}

void on_each_instruction_set(const std::function<void()>& body) {
  const std::string before = instruction_set();
  for (const std::string& name : instruction_sets()) {
    INFO("instruction set " << name);
    set_instruction_set(name);
    body();
  }
  set_instruction_set(before);
}
