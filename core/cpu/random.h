#pragma once

#include <reel/core/tensor.h>

// Element i of a contiguous `out` depends on `key` and i alone, so neither threads nor dtype change a draw.
namespace reel::kernels {

namespace split_mix {
constexpr uint64_t gamma = 0x9e3779b97f4a7c15;
constexpr uint64_t first_factor = 0xbf58476d1ce4e5b9;
constexpr uint64_t second_factor = 0x94d049bb133111eb;
}  // namespace split_mix

/// Word `index` of the SplitMix64 sequence that `key` seeds (Steele, Lea and Flood 2014).
constexpr uint64_t random_word(uint64_t key, uint64_t index) {
  uint64_t z = key + (index + 1) * split_mix::gamma;
  z = (z ^ (z >> 30)) * split_mix::first_factor;
  z = (z ^ (z >> 27)) * split_mix::second_factor;
  return z ^ (z >> 31);
}

/// Whether element `index` of a Bernoulli draw comes up.
struct Coin {
  Coin(uint64_t key, double probability) : key(key), threshold(static_cast<int64_t>(probability * 0x1p53)) {}
  bool operator()(uint64_t index) const { return static_cast<int64_t>(random_word(key, index) >> 11) < threshold; }

  uint64_t key;
  int64_t threshold;
};

/// Floats in [low, high).
void fill_uniform(const Tensor& out, uint64_t key, double low, double high);

void fill_normal(const Tensor& out, uint64_t key, double mean, double std);

/// Integers in [low, high).
void fill_integers(const Tensor& out, uint64_t key, int64_t low, int64_t high);

}  // namespace reel::kernels
