#pragma once

#include <reel/reel.h>

#include <optional>
#include <vector>

namespace bench {

/// ResNet-18 (He et al. 2016). images [batch, 3, height, width] -> logits [batch, 1000]
class ResNet {
 public:
  explicit ResNet(const reel::Scope& scope) : stem_(scope / "stem", 3, 64, 7, 2), head_(scope / "head", 512, 1000) {
    int64_t in = 64;
    for (const int64_t out : {64, 64, 128, 128, 256, 256, 512, 512}) {
      blocks_.emplace_back(scope / "blocks" / std::ssize(blocks_), in, out);
      in = out;
    }
  }

  reel::Tensor operator()(const reel::Tensor& images) const {
    reel::Tensor x = reel::max_pool2d(relu(stem_(images)), 3, {.stride = 2, .padding = 1});
    for (const Block& block : blocks_) x = block(x);
    return head_(reel::mean(x, {2, 3}));
  }

 private:
  struct NormalizedConv {
    NormalizedConv(const reel::Scope& scope, int64_t in, int64_t out, int64_t kernel, int64_t stride)
        : conv(scope / 0, in, out, kernel, {.stride = stride, .padding = kernel / 2, .bias = false}),
          norm(scope / 1, out) {}

    reel::Tensor operator()(const reel::Tensor& x) const { return norm(conv(x)); }

    reel::nn::Conv2d conv;
    reel::nn::BatchNorm norm;
  };

  /// One that adds channels halves the image.
  struct Block {
    Block(const reel::Scope& scope, int64_t in, int64_t out)
        : first(scope / "first", in, out, 3, in == out ? 1 : 2), second(scope / "second", out, out, 3, 1) {
      if (in != out) shortcut.emplace(scope / "shortcut", in, out, 1, 2);
    }

    reel::Tensor operator()(const reel::Tensor& x) const {
      return relu(second(relu(first(x))) + (shortcut ? (*shortcut)(x) : x));
    }

    NormalizedConv first, second;
    std::optional<NormalizedConv> shortcut;
  };

  NormalizedConv stem_;
  std::vector<Block> blocks_;
  reel::nn::Linear head_;
};

}  // namespace bench
