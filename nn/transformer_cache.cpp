#include <reel/core/checkpoint.h>
#include <reel/core/creation.h>
#include <reel/nn/internal/cache.h>
#include <reel/nn/transformer_cache.h>
#include <reel/ops/arithmetic.h>
#include <reel/ops/index.h>
#include <reel/ops/logic.h>
#include <reel/ops/math.h>
#include <reel/ops/shape.h>
#include <reel/ops/slice.h>

namespace reel::nn {
namespace {

void keep_rows_of(std::vector<KeyValues>& layers, const Tensor& rows) {
  for (KeyValues& layer : layers) {
    for (Tensor* x : {&layer.keys, &layer.values, &layer.lengths}) {
      if (x->defined()) keep_rows(*x, rows);
    }
  }
}

/// The memory has `groups` rows, each shared by as many adjacent rows of the past. Throws if keeping `rows`, out of
/// `rows_before`, would move a row into another group.
void check_rows_stay_in_groups(const Tensor& rows, int64_t rows_before, int64_t groups) {
  const std::vector<int64_t> kept = rows.to_vector<int64_t>();
  const int64_t count = rows.numel();
  for (int64_t place = 0; place < count; ++place) {
    const int64_t row = kept[place];
    if (count % groups == 0 && row * groups / rows_before == place * groups / count) continue;
    throw Error("TransformerCache: row {} would read another row's memory; name the memory's rows too", row);
  }
}

}  // namespace

void TransformerCache::keep(const Tensor& rows, const Tensor& memory_rows) {
  if (!memory.empty() && !memory_rows.defined()) {
    const int64_t groups = memory[0].keys.size(0);
    const int64_t rows_before = length() > 0 ? past[0].keys.size(0) : groups;
    check_rows_stay_in_groups(rows, rows_before, groups);
  }
  keep_rows_of(past, rows);
  if (padding.defined()) padding = index_select(padding, 0, rows);
  if (memory_rows.defined()) keep_rows_of(memory, memory_rows);
}

Tensor TransformerCache::run_layer(size_t index, const Tensor& x,
                                   std::function<Tensor(const Tensor&, KeyValues&)> layer) {
  if (past.size() <= index) past.resize(index + 1);
  if (!CheckpointLayers::applies()) return layer(x, past[index]);
  // The second call must find the past as the first did.
  const auto from_this_past = [layer = std::move(layer), before = past[index]](const std::vector<Tensor>& inputs) {
    KeyValues own = before;
    const Tensor y = layer(inputs[0], own);
    return std::vector{y, own.keys, own.values};
  };
  const std::vector<Tensor> results = checkpoint(from_this_past, TensorList{x});
  past[index] = {results[1], results[2]};
  return results[0];
}

Tensor TransformerCache::next_positions(int64_t time) const {
  const Tensor columns = arange(length(), length() + time);
  return padding.defined() ? maximum(columns - unsqueeze(padding, 1), 0) : columns;
}

Masking TransformerCache::next_masking(int64_t time) const {
  if (!padding.defined()) return {.causal = true};
  return {.causal = true, .mask = arange(length() + time) >= reshape(padding, {-1, 1, 1, 1})};
}

void TransformerCache::truncate(int64_t length) {
  if (length < 0 || length > this->length()) {
    throw Error("TransformerCache: it cannot be cut to a length of {}, as it has {}", length, this->length());
  }
  for (KeyValues& layer : past) {
    for (Tensor* x : {&layer.keys, &layer.values}) {
      if (x->defined()) *x = slice(*x, -2, 0, length);
    }
  }
}

}  // namespace reel::nn
