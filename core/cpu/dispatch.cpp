#include <reel/core/cpu/dispatch.h>
#include <reel/core/error.h>
#include <reel/core/instruction_set.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <cstdlib>

namespace reel {
namespace {

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string name_of(int64_t target) {
  if (target == HWY_SCALAR || target == HWY_EMU128) return "portable";
  return target == HWY_AVX3 ? "avx512" : lower_case(hwy::TargetName(target));
}

struct Choice {
  std::atomic<int64_t> target = 0;
  hwy::ChosenTarget chosen;

  Choice() {
    const char* forced = std::getenv("REEL_ISA");  // NOLINT(concurrency-mt-unsafe)
    choose("REEL_ISA", forced && *forced ? forced : instruction_sets().front());
  }

  void choose(const char* asker, std::string_view name) {
    const std::vector<std::string> names = instruction_sets();
    const auto found = std::find(names.begin(), names.end(), lower_case(std::string(name)));
    if (found == names.end()) {
      std::string known;
      for (const std::string& other : names) known += (known.empty() ? "" : ", ") + other;
      throw Error("{}: '{}' is not one of this CPU's: {}", asker, name, known);
    }
    target = hwy::SupportedAndGeneratedTargets()[found - names.begin()];
    chosen.Update(target);
  }
};

Choice& choice() {
  static Choice instance;
  return instance;
}

}  // namespace

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (int64_t target : hwy::SupportedAndGeneratedTargets()) names.push_back(name_of(target));
  return names;
}

std::string instruction_set() { return name_of(choice().target); }

void set_instruction_set(std::string_view name) { choice().choose("set_instruction_set", name); }

const hwy::ChosenTarget& kernels::chosen_target() { return choice().chosen; }

int64_t kernels::current_target() { return choice().target; }

}  // namespace reel
