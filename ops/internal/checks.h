#pragma once

#include <reel/core/tensor.h>

// Checks of arguments that several families of ops share. `op` is the name under which an error is reported.
namespace reel {

/// The tensors are all f32 or all f64. Only the first has to be defined.
inline void check_floats(const char* op, TensorList tensors) {
  const DType dtype = tensors[0].dtype();
  if (!tensors[0].defined()) throw Error("{}: got an undefined tensor", op);
  if (!is_floating(dtype)) throw Error("{}: takes f32 or f64, not {}; convert with cast", op, dtype);
  for (size_t i = 1; i < tensors.size(); ++i) {
    if (tensors[i].defined() && tensors[i].dtype() != dtype) {
      throw Error("{}: got both {} and {}; convert one with cast", op, dtype, tensors[i].dtype());
    }
  }
}

inline void check_dtype(const char* op, const char* role, const Tensor& x, DType dtype) {
  if (!x.defined()) throw Error("{}: {} is undefined", op, role);
  if (x.dtype() != dtype) throw Error("{}: {} must be {}, not {}", op, role, dtype, x.dtype());
}

/// An undefined tensor passes: it stands for an optional argument that was left out.
inline void check_shape(const char* op, const char* role, const Tensor& x, const Shape& shape) {
  if (x.defined() && x.shape() != shape) throw Error("{}: {} must have shape {}, not {}", op, role, shape, x.shape());
}

inline void check_linear(const char* op, const Tensor& x, const Tensor& weight, const Tensor& bias) {
  check_floats(op, {x, weight, bias});
  if (x.dim() == 0 || weight.dim() != 2 || x.size(-1) != weight.size(1)) {
    throw Error("{}: an input [..., in] needs a weight [out, in], but got {} and {}", op, x.shape(), weight.shape());
  }
  check_shape(op, "the bias", bias, {weight.size(0)});
}

inline void check_probability(const char* op, const char* role, double p) {
  if (!(p >= 0 && p <= 1)) throw Error("{}: {} must be from 0 to 1, not {}", op, role, p);
}

}  // namespace reel
