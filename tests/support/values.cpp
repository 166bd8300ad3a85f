#include "values.h"

Tensor f64(const std::vector<double>& values, const Shape& shape) { return reshape(tensor(values), shape); }
Tensor f32(const std::vector<double>& values, const Shape& shape) { return cast(f64(values, shape), DType::f32); }
Tensor i64(const Ids& values, const Shape& shape) { return reshape(tensor(values), shape); }

Tensor noise(const Shape& shape) {
  static Generator generator(7);
  return randn(shape, generator, DType::f64);
}
