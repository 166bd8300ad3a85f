#pragma once

#include <reel/reel.h>

#include <functional>
#include <string>
#include <vector>

/// A model in f32, for gradcheck to judge.
struct Architecture {
  std::string name;
  std::function<std::function<reel::Tensor()>(const reel::Scope&, reel::Generator&)>
      make;  ///< gives its loss on random data
};

/// At real sizes they are 256 to 1,024 wide, and sequences have 100 steps. `shrink` divides those.
std::vector<Architecture> architectures(int64_t shrink);
