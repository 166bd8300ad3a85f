#pragma once

#include <nlohmann/json.hpp>

#include "values.h"

/// Thrown for a case that does not apply to Reel.
struct Skip {
  std::string reason;
};

struct Node {
  NamedTensors inputs;
  nlohmann::json attributes;
  size_t outputs;

  /// Undefined if it is left out.
  Tensor operator[](size_t k) const {
    const auto found = inputs.find(std::to_string(k));
    return found == inputs.end() ? Tensor() : found->second;
  }

  std::vector<Tensor> all() const {
    std::vector<Tensor> tensors;
    while (tensors.size() < inputs.size()) tensors.push_back((*this)[tensors.size()]);
    return tensors;
  }

  int64_t integer(const char* name, int64_t fallback) const { return attributes.value(name, fallback); }
  double real(const char* name, double fallback) const { return attributes.value(name, fallback); }
  std::string text(const char* name, const char* fallback) const { return attributes.value(name, fallback); }
  Ids list(const char* name, const Ids& fallback = {}) const { return attributes.value(name, fallback); }
  Ids ids(size_t k) const { return (*this)[k].defined() ? (*this)[k].to_vector<int64_t>() : Ids(); }
};

using Outputs = std::vector<Tensor>;
using Adapters = std::map<std::string, std::function<Outputs(const Node&)>>;

/// From ONNX's ops to Reel's.
Adapters tensor_adapters();
Adapters network_adapters();

#define ONE(...) [=](const Node& n) -> Outputs { return {__VA_ARGS__}; }
