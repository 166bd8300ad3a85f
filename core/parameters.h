#pragma once

#include <reel/core/precision.h>
#include <reel/core/random.h>
#include <reel/core/tensor.h>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace reel {

/// Fills a new parameter. The generator's seed depends only on the store's seed and the parameter's name.
using Initializer = std::function<void(const Tensor& parameter, Generator& generator)>;

namespace init {

Initializer constant(double value);
Initializer uniform(double low, double high);
Initializer normal(double mean, double std);

}  // namespace init

struct Parameter {
  std::string name;  ///< the whole path, such as "encoder.weight_ih_l0"
  Tensor value;
  std::vector<std::string> aliases;  ///< the other names that are tied to it
};

/// How a model reads a parameter. That tells which ones can be encoded, which take adapters, and how Muon steps them.
enum class Role : uint8_t {
  other,
  linear,             ///< [out, in], by `linear`
  transposed_linear,  ///< [in, out], by `matmul(x, weight)`
  table,              ///< [count, size], by `embedding`, and perhaps by a tied `linear`
  positions,          ///< [count, size], a table that any op may read, and so is never encoded
};

struct ParameterStoreOptions {
  uint64_t seed = 0;
  DType dtype = DType::f32;

  /// If false, new parameters stay unset until `load`, which saves time. `load` runs the initializers of those that the
  /// file lacks, so whatever an initializer refers to must still be alive then.
  bool initialize = true;

  /// A parameter that would take the store past this many elements throws `TooManyParameters`, before it is allocated.
  /// Set it when a model's sizes come from a file, which may be damaged.
  int64_t max_elements = INT64_MAX;

  /// Each parameter whose `Role` allows it is frozen, and held in this precision alone, in the layout that products
  /// read. Products and `embedding` take such a weight, `assign` and `load` replace it whole, and `save` writes it. Any
  /// other op needs `decoded(weight)`. Very thin matrices stay plain, and in int4 a table keeps 8 bits.
  std::optional<Precision> encoding{};
};

/// The precision in which a parameter is encoded, if it is.
std::optional<Precision> encoding_of(const Tensor& weight);

/// A constant copy of a parameter, encoded or not, or of a view of one. It leaves out any adapter.
Tensor decoded(const Tensor& weight);

struct TooManyParameters : Error {
  using Error::Error;
};

namespace detail {
struct Registry;
}

/// A path within a ParameterStore, such as `params.root() / "encoder"`. A layer takes one and creates its parameters
/// under it.
class Scope {
 public:
  Scope operator/(std::string_view name) const;
  Scope operator/(int64_t number) const { return *this / std::to_string(number); }

  /// Makes and registers a parameter. Throws if the name is taken.
  Tensor parameter(std::string_view name, const Shape& shape, const Initializer& initializer,
                   Role role = Role::other) const;

  /// Gives a parameter of this store a further name, and returns it. It is still stored and stepped once.
  Tensor tie(std::string_view name, const Tensor& parameter) const;

  /// Registers a copy of `initial` as a buffer, such as a running mean: it is saved and loaded, but has no gradient.
  /// Floats take the store's dtype. `update_buffer` changes it.
  Tensor buffer(std::string_view name, const Tensor& initial) const;

  /// The parameters with a name under this path, each once, in the order that they were made.
  std::vector<Parameter> parameters() const;

  /// The same, with the buffers among them: all that `save` writes.
  std::vector<Parameter> state() const;

  /// Takes the values of the parameters and buffers of another scope, of any store, which must have the same names
  /// and shapes below its own path.
  void copy_from(const Scope& source) const { blend_from(source, 1); }

  /// Moves each value a `share` of the way there, as for a target network. Integer buffers are copied.
  void blend_from(const Scope& source, double share) const;

  const std::string& path() const { return path_; }  ///< empty for the root

 private:
  friend class ParameterStore;
  Scope(std::shared_ptr<detail::Registry> registry, std::string path);

  std::shared_ptr<detail::Registry> registry_;
  std::string path_;
};

/// The parameters of a model, by name. A prefix means whole parts of a name: "enc" covers "enc.bias", not
/// "encoder.bias".
class ParameterStore {
 public:
  explicit ParameterStore(const ParameterStoreOptions& options = {});
  ParameterStore(ParameterStore&&) = default;  // no copies: they would share their values
  ParameterStore& operator=(ParameterStore&&) = default;

  Scope root() const { return root_; }
  operator Scope() const { return root_; }
  std::vector<Parameter> parameters() const { return root_.parameters(); }
  std::vector<Parameter> state() const { return root_.state(); }
  Tensor operator[](std::string_view name) const;
  std::string name_of(const Tensor& parameter) const;  ///< its first, if it is tied

  /// Tapes treat frozen parameters as constants, and optimizers skip them. Throws if nothing has the prefix. An
  /// encoded weight cannot be unfrozen.
  void freeze(std::string_view prefix);
  void unfreeze(std::string_view prefix);

 private:
  Scope root_;
};

/// A summary: each parameter and buffer with its shape and size, and the totals.
std::string to_string(const ParameterStore& params);

}  // namespace reel

template <>
struct fmt::formatter<reel::ParameterStore> : reel::detail::Formatter {};
