#include <reel/core/creation.h>
#include <reel/optim/plateau.h>

#include <algorithm>
#include <cmath>

namespace reel::optim {

Plateau::Plateau(Optimizer& optimizer, const PlateauOptions& options)
    : optimizer_(optimizer),
      options_(options),
      best_(full({}, INFINITY, DType::f64)),
      waited_(zeros_like(best_)),
      cooling_(zeros_like(best_)) {
  if (!(options.factor > 0 && options.factor < 1)) {
    throw Error("Plateau: the factor must be between 0 and 1, not {}", options.factor);
  }
  if (options.patience < 0 || options.cooldown < 0 || !(options.threshold >= 0 && options.min_lr >= 0)) {
    throw Error("Plateau: patience, threshold, cooldown and min_lr cannot be negative");
  }
}

bool Plateau::step(double metric) {
  auto best = best_.item<double>();
  auto waited = waited_.item<double>();
  auto cooling = cooling_.item<double>();
  if (options_.maximize) metric = -metric;
  const bool is_best = metric < (std::isinf(best) ? best : best - options_.threshold * std::abs(best));
  if (is_best) best = metric;
  waited = is_best || cooling > 0 ? 0 : waited + 1;
  cooling = std::max(cooling - 1, 0.0);
  const bool has_stalled = waited > static_cast<double>(options_.patience);
  best_.assign(full_like(best_, best));
  waited_.assign(full_like(waited_, has_stalled ? 0 : waited));
  cooling_.assign(full_like(cooling_, has_stalled ? static_cast<double>(options_.cooldown) : cooling));
  if (!has_stalled) return false;
  if (optimizer_.lr() <= options_.min_lr) return false;
  optimizer_.set_lr(std::max(optimizer_.lr() * options_.factor, options_.min_lr));
  return true;
}

}  // namespace reel::optim
