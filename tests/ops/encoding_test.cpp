// Weights that are held once: their formats, their products, and their files.
#include <reel/core/internal/safetensors_format.h>

#include <bit>
#include <cstring>

#include "testing.h"

namespace {

using Numbers = std::vector<double>;
constexpr int64_t group_size = 64;

Tensor normal_noise(const Shape& shape) {
  Generator generator(shape.numel());
  return randn(shape, generator);
}

/// A store with one weight.
struct Held {
  ParameterStore params;
  Tensor weight;

  Held(std::optional<Precision> encoding, const Tensor& values, Role role = Role::linear)
      : params({.initialize = false, .encoding = encoding}),
        weight(params.root().parameter("weight", values.shape(), init::constant(0), role)) {
    weight.assign(values);
  }
};

double relative_error(const Tensor& x, const Tensor& exact) { return (norm(x - exact) / norm(exact)).item<double>(); }

// The format, as docs/architecture.md gives it.

/// [64, 64] in f64: a row vector times this is rotated.
Tensor rotation() {
  Numbers elements(group_size * group_size);
  for (uint64_t i = 0; i < elements.size(); ++i) {
    const uint64_t row = i / group_size;
    const uint64_t flips = std::popcount(row & i % group_size) + (0x9e3779b97f4a7c15 >> row & 1);
    elements[i] = flips % 2 == 0 ? 0.125 : -0.125;
  }
  return f64(elements, {group_size, group_size});
}

/// The rotated weight [outputs, groups, 64], from the bytes of its panels.
Tensor read_panels(const Ids& bytes, int64_t bits, int64_t outputs, int64_t groups) {
  const auto bf16_at = [&](int64_t at) {
    return std::bit_cast<float>(static_cast<uint32_t>(bytes.at(at) << 16 | bytes.at(at + 1) << 24));
  };
  const int64_t per_word = 32 / bits;
  Numbers values;
  for (int64_t output = 0; output < outputs; ++output) {
    for (int64_t group = 0; group < groups; ++group) {
      const int64_t first = (output / 16 * groups + group) * (1 + group_size / per_word) * 64 + output % 16 * 4;
      const double offset = bf16_at(first);
      const double scale = bf16_at(first + 2);
      for (int64_t i = 0; i < group_size; ++i) {
        const int64_t byte = bytes.at(first + (1 + i / per_word) * 64 + i % 4);
        const int64_t code = bits == 8 ? byte : byte >> (i % 8 / 4 * 4) & 15;
        values.push_back(scale * static_cast<double>(code) + offset);
      }
    }
  }
  return f64(values, {outputs, groups, group_size});
}

Ids stored_bytes(const ParameterStore& params) {
  const Scratch scratch;
  save(params, scratch / "weight");
  const safetensors::Stored stored = safetensors::open(scratch / "weight").stored.at("weight");
  std::vector<uint8_t> bytes(stored.bytes.size());
  stored.bytes.copy_to(bytes.data());
  return {bytes.begin(), bytes.end()};
}

}  // namespace

TEST_CASE("a stored weight in int8 or int4 means what its format says on each instruction set") {
  const auto [precision, bits, outputs, inputs] = GENERATE(
      table<Precision, int64_t, int64_t, int64_t>({{Precision::int8, 8, 21, 70}, {Precision::int4, 4, 263, 500}}));
  const int64_t groups = (inputs + group_size - 1) / group_size;
  const Tensor values = normal_noise({outputs, inputs});
  const Held held(precision, values);
  REQUIRE(encoding_of(held.weight) == precision);
  const Tensor rotated = read_panels(stored_bytes(held.params), bits, outputs, groups);
  const Tensor expected = slice(flatten(matmul(rotated, transpose(rotation(), 0, 1)), 1), 1, 0, inputs);
  const Scratch scratch;
  save(held.params, scratch / "weight");

  // The best uniform grid for normal numbers leaves an error of 0.107 with 16 levels, and of 0.0094 with 256 (Max 1960,
  // and its continuation). A grid for each group has to do better.
  const double most_error = bits == 8 ? 0.0094 : 0.107;
  const Precision encoding = precision;
  on_each_instruction_set([&] {
    Held loaded(encoding, values);
    CHECK(relative_error(decoded(loaded.weight), values) < 0.8 * most_error);
    load(loaded.params, scratch / "weight");
    CHECK_THAT(cast(decoded(loaded.weight), DType::f64), Near(expected, 1e-6));
  });
}

TEST_CASE("int8 and int4 give the exact product of their codes at each edge of a tile or a block", "[threads]") {
  const auto [precision, m, n, k] =
      GENERATE(table<Precision, int64_t, int64_t, int64_t>({{Precision::int8, 1, 5, 64},
                                                            {Precision::int8, 7, 85, 128},
                                                            {Precision::int8, 133, 17, 1024},
                                                            {Precision::int4, 1, 261, 512},
                                                            {Precision::int4, 9, 130, 1024}}));
  CAPTURE(precision, m, n, k);
  // Inputs whose rotations are whole codes, half of them the greatest, by weights at the ends of their grids: there a
  // sum that saturates would show.
  Generator generator;
  const Shape groups{m, k / group_size, group_size};
  const Tensor codes = where(arange(group_size) < 40, 63, randint(-63, 64, groups, generator));
  const Tensor back = transpose(rotation(), 0, 1);
  const Tensor x = cast(flatten(matmul(cast(codes, DType::f64) / 64, back), 1), DType::f32);
  const Tensor ends = cast(rand({n, k / group_size, group_size}, generator) < 0.9, DType::f64) - 0.5;
  const Tensor values = cast(flatten(matmul(ends, back), 1), DType::f32);
  const Tensor bias = normal_noise({n});
  const Precision encoding = precision;
  on_each_instruction_set([&] {
    const Held held(encoding, values);
    REQUIRE(encoding_of(held.weight) == encoding);
    const Tensor exact = linear(cast(x, DType::f64), cast(decoded(held.weight), DType::f64), cast(bias, DType::f64));
    const Near expected(cast(exact, DType::f32), 2e-5);
    CHECK_THAT(linear(x, held.weight, bias), expected);
    const Threads threads(3);
    CHECK_THAT(linear(transpose(contiguous(transpose(x, 0, 1)), 0, 1), held.weight, bias), expected);
    const PrecisionGuard guard(encoding);
    CHECK_THAT(linear(x, Held({}, values).weight, bias), expected);
  });
}

TEST_CASE("an outlier among the inputs spoils little in int8") {
  const Tensor values = normal_noise({40, 256});
  const Tensor is_outlier = arange(256) == 3;
  const Tensor x = where(is_outlier, 100, normal_noise({8, 256}));
  const Held held(Precision::int8, where(is_outlier, 0, values));
  // With one scale for a row of 7-bit codes, their steps would be 1.6, and the error 46%.
  CHECK(relative_error(linear(x, held.weight), linear(x, decoded(held.weight))) < 0.05);
}

TEST_CASE("every view that a product takes of an encoded weight gives that of its values", "[threads]") {
  const Precision precision = GENERATE(Precision::f32, Precision::bf16, Precision::int8, Precision::int4);
  const Role role = GENERATE(Role::linear, Role::transposed_linear);
  CAPTURE(precision, role);
  const Threads threads(2);
  const Held held(precision, normal_noise({600, 530}), role);
  const Tensor plain = decoded(held.weight);
  const std::vector<Function> views{OF_X(x), OF_X(transpose(x, 0, 1)), OF_X(slice(x, 0, 128, 300)),
                                    OF_X(slice(x, 0, 70, 99)), OF_X(slice(slice(x, 0, 3), 1, 7, 99))};
  for (const Function& view : views) {
    const Tensor input = normal_noise({3, view(plain).size(1)});
    const Tensor bias = normal_noise({view(plain).size(0)});
    const auto layer = [&](const Tensor& weight) {
      return [&](const Tensor& x) { return square(linear(x, view(weight), bias)); };
    };
    CHECK_THAT(decoded(view(held.weight)), Near(view(plain), 0));
    CHECK(relative_error(layer(held.weight)(input), layer(plain)(input)) < (precision == Precision::f32 ? 1e-5 : 0.03));
    CHECK(relative_error(gradient(layer(held.weight), input), gradient(layer(plain), input)) <
          1e-5);  // nothing is rounded
  }
  CHECK_THAT(decoded(held.weight[5]), Near(plain[5], 0));
}

TEST_CASE("an encoded table serves an embedding and a tied output layer") {
  const Precision precision = GENERATE(Precision::f32, Precision::bf16, Precision::int4);
  const Tensor values = round(8 * normal_noise({150, 901}));  // which bf16 holds
  on_each_instruction_set([&] {
    const Held held(precision, values, Role::table);
    CHECK(encoding_of(held.weight) == (precision == Precision::int4 ? Precision::int8 : precision));
    const Tensor ids = i64({149, 0, 70, 70}, {2, 2});
    CHECK(relative_error(embedding(ids, held.weight), embedding(ids, values)) <=
          (precision == Precision::int4 ? 0.01 : 0));
    const auto loss = [&](const Tensor& weight) {
      return [&](const Tensor& x) { return linear_cross_entropy(x, weight, {}, ids); };
    };
    const Tensor x = normal_noise({2, 2, 901}) / 100;
    const Tensor plain = decoded(held.weight);
    CHECK_THAT(gradient(loss(held.weight), x), Near(gradient(loss(plain), x), 1e-4));
  });
}

TEST_CASE("an encoded weight is held once and any other op on it names the call that decodes it") {
  const Tensor values = normal_noise({512, 512});
  const Tensor x = normal_noise({2, 512});
  const int64_t before = memory_stats().live_bytes;
  Held held(Precision::int4, values);
  gradient(OF_X(linear(x, held.weight)), x);
  CHECK(memory_stats().live_bytes - before < 512 * 512 * 3 / 4);
  CHECK_FALSE(held.weight.is_tracked());
  CHECK_THAT(to_string(held.params), Says("frozen in int4", "0.14 MiB"));

  CHECK_THROWS_WITH(held.weight * 2, Says("'weight'", "decoded(weight)"));
  CHECK_THROWS_WITH(matmul(held.weight, values), Says("decoded(weight)"));
  CHECK_THROWS_WITH(held.weight.data<float>(), Says("decoded(weight)"));
  CHECK_THROWS_WITH(held.weight[0].assign(x[0]), Says("'weight'", "whole"));
  CHECK_THROWS_WITH(held.params.unfreeze(""), Says("'weight'", "adapter"));
  CHECK_THROWS_WITH(ParameterStore({.dtype = DType::f64, .encoding = Precision::int8}), Says("only f32"));
}

TEST_CASE("a store encodes what its layers make and keeps thin and small weights better") {
  const ParameterStore params({.seed = 3, .encoding = Precision::int4});
  const ParameterStore plain({.seed = 3});
  const nn::Linear large(params.root() / "large", 512, 256);
  CHECK(encoding_of(large.weight) == Precision::int4);
  CHECK(relative_error(decoded(large.weight), nn::Linear(plain.root() / "large", 512, 256).weight) < 0.1);
  CHECK(encoding_of(nn::Linear(params.root() / "small", 512, 255).weight) == Precision::int8);
  CHECK_FALSE(encoding_of(nn::Linear(params.root() / "thin", 512, 4).weight));
  CHECK_FALSE(encoding_of(large.bias));
}

TEST_CASE("an encoded weight is saved in its own precision and loads in any other") {
  const Precision precision = GENERATE(Precision::f32, Precision::bf16, Precision::int8, Precision::int4);
  const Role role = GENERATE(Role::linear, Role::transposed_linear);
  const Tensor values = normal_noise({600, 512});
  const Held held(precision, values, role);
  const Scratch scratch;
  save(held.params, scratch / "weight");
  const double bits =
      8.0 * static_cast<double>(std::filesystem::file_size(scratch / "weight")) / static_cast<double>(values.numel());
  CHECK(bits == Approx(std::array{32.0, 16.0, 8.5, 4.5}.at(static_cast<size_t>(precision))).epsilon(0.08));
  for (const std::optional<Precision> other :
       {std::optional(precision), std::optional(Precision::f32), std::optional<Precision>()}) {
    const Held loaded(other, zeros_like(values), role);
    load(loaded.params, scratch / "weight");
    CHECK_THAT(decoded(loaded.weight), Near(decoded(held.weight), 0));
  }
}

TEST_CASE("a file whose metadata misdescribes a weight is refused") {
  const Held held(Precision::int8, normal_noise({16, 64}));
  const std::string good = safetensors::encode({{"weight", held.weight}}, {});
  for (const char* description : {"int8 17 64", "int4 16 64", "int8 -6 64", "int9 16 64", "int8 16 6x"}) {
    std::string bytes = good;
    bytes.replace(bytes.find("int8 16 64"), std::strlen(description), description);
    CHECK_THROWS_WITH(load(held.params, std::as_bytes(std::span(bytes))), Says("'weight'", "metadata"));
  }
}

TEST_CASE("a product by a frozen weight keeps no input for backward") {
  const Held held(Precision::f32, normal_noise({64, 4096}));
  Tape tape;
  const Tensor x = tape.watch(normal_noise({32, 4096}));
  const int64_t before = memory_stats().live_bytes;
  const Tensor y = linear(x + 1, held.weight);
  CHECK(memory_stats().live_bytes - before < x.numel());
}
