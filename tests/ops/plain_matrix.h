#pragma once

#include "records.h"

// Linear algebra as in a textbook, for oracles.

using Plain = std::vector<std::vector<double>>;

/// Matrix `index` of a batch.
inline Plain plain_matrix(const Values& x, int64_t index, int64_t rows, int64_t columns) {
  Plain a(rows, std::vector<double>(columns));
  each_index({rows, columns}, [&](const Shape& k) { a[k[0]][k[1]] = x[{index, k[0], k[1]}]; });
  return a;
}

inline Plain turned(const Plain& a) {
  Plain t(a[0].size(), std::vector<double>(a.size()));
  each_index({std::ssize(a), std::ssize(t)}, [&](const Shape& k) { t[k[1]][k[0]] = a[k[0]][k[1]]; });
  return t;
}

inline Plain times(const Plain& a, const Plain& b) {
  Plain c(a.size(), std::vector<double>(b[0].size()));
  each_index({std::ssize(a), std::ssize(b), std::ssize(b[0])},
             [&](const Shape& k) { c[k[0]][k[2]] += a[k[0]][k[1]] * b[k[1]][k[2]]; });
  return c;
}

inline Plain minor_of(Plain a, size_t row, size_t column) {
  a.erase(a.begin() + row);
  for (std::vector<double>& rest : a) rest.erase(rest.begin() + column);
  return a;
}

/// By Laplace's expansion.
inline double determinant(const Plain& a) {
  if (a.empty()) return 1;
  return total(std::ssize(a), TERM((k % 2 == 0 ? 1 : -1) * a[0][k] * determinant(minor_of(a, 0, k))));
}

/// By cofactors.
inline Plain inverse(const Plain& a) {
  Plain result = a;
  const double whole = determinant(a);
  each_index({std::ssize(a), std::ssize(a)}, [&](const Shape& k) {
    result[k[0]][k[1]] = ((k[0] + k[1]) % 2 == 0 ? 1 : -1) * determinant(minor_of(a, k[1], k[0])) / whole;
  });
  return result;
}

/// Cholesky's factor, from the lower triangle.
inline Plain lower_root(const Plain& a) {
  Plain l(a.size(), std::vector<double>(a.size()));
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    for (int64_t j = 0; j <= i; ++j) {
      const double rest = a[i][j] - total(j, TERM(l[i][k] * l[j][k]));
      l[i][j] = i == j ? std::sqrt(rest) : rest / l[j][j];
    }
  }
  return l;
}

/// Whatever `x` holds, this is far from singular, and its singular values lie well apart. Its diagonal gains 1 to 3.
inline Tensor steadied(const Tensor& x) {
  const int64_t side = std::max(x.size(-2), x.size(-1));
  const Tensor gains = eye(side, x.type()) * linspace(1, 3, side, x.type());
  return x * (0.4 / static_cast<double>(side)) + slice(slice(gains, 0, 0, x.size(-2)), 1, 0, x.size(-1));
}

inline Plain steadied(Plain a) {
  const auto side = static_cast<double>(std::max(a.size(), a[0].size()));
  each_index({std::ssize(a), std::ssize(a[0])}, [&](const Shape& k) {
    a[k[0]][k[1]] = a[k[0]][k[1]] * 0.4 / side + (k[0] == k[1] ? 1 + 2 * static_cast<double>(k[0]) / (side - 1) : 0);
  });
  return a;
}

/// The same, and symmetric, so positive definite.
inline Tensor covariance_from(const Tensor& x) { return steadied(x + transpose(x, -2, -1)); }

inline Plain covariance_from(Plain a) {
  const Plain mirror = turned(a);
  each_index({std::ssize(a), std::ssize(a)}, [&](const Shape& k) { a[k[0]][k[1]] += mirror[k[0]][k[1]]; });
  return steadied(a);
}
