// A file is "\x93NUMPY", two bytes of version, the header's length, and the header: a Python dict such as
// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }. The elements follow.
#include <fmt/ranges.h>
#include <reel/core/internal/safetensors_format.h>
#include <reel/core/internal/view.h>
#include <reel/core/npy.h>

#include <algorithm>
#include <array>
#include <charconv>

namespace reel {
namespace {

using safetensors::Narrow;

constexpr std::string_view npy_magic = "\x93NUMPY";

struct NpyType {
  std::string_view code;  ///< the kind, and the size in bytes
  DType dtype;
  Narrow narrow = Narrow::none;

  int64_t size() const { return code[1] - '0'; }
};

/// Each of Reel's dtypes is written as the first that has it.
constexpr std::array<NpyType, 12> npy_types{{{"f4", DType::f32},
                                             {"f8", DType::f64},
                                             {"i8", DType::i64},
                                             {"b1", DType::boolean},
                                             {"f2", DType::f32, Narrow::f16},
                                             {"i1", DType::i64, Narrow::i8},
                                             {"i2", DType::i64, Narrow::i16},
                                             {"i4", DType::i64, Narrow::i32},
                                             {"u1", DType::i64, Narrow::u8},
                                             {"u2", DType::i64, Narrow::u16},
                                             {"u4", DType::i64, Narrow::u32},
                                             {"u8", DType::i64}}};

class NpyReader {
 public:
  explicit NpyReader(const std::string& path) : path_(path), rest_(std::make_shared<const FileReader>(path)) {}

  Tensor read() {
    read_header();
    const std::string_view descr = quoted(value_of("descr"));
    const auto* type = std::ranges::find(npy_types, descr.substr(std::min<size_t>(descr.size(), 1)), &NpyType::code);
    if (type == npy_types.end()) {
      fail(fmt::format("its dtype is {}, and Reel reads only booleans, and integers and real floats of up to 64 bits",
                       descr));
    }
    const bool is_fortran = value_of("fortran_order").starts_with("True");
    const Shape shape = read_shape(type->size());

    // Fortran's order is that of the transpose.
    Shape reversed;
    for (int64_t d = shape.size() - 1; d >= 0; --d) reversed.push_back(d);
    Shape stored = shape;
    for (int64_t d = 0; is_fortran && d < shape.size(); ++d) stored[d] = shape[reversed[d]];
    const Tensor x = read_elements(*type, stored, descr[0] == '>');
    return is_fortran ? kernels::dense(view::permuted(x, reversed)) : x;
  }

 private:
  [[noreturn]] void fail(std::string_view reason) const { throw Error("cannot load {}: {}", path_, reason); }

  std::string take(int64_t count) {
    if (count > rest_.size()) fail("it is cut short");
    std::string bytes(count, '\0');
    rest_.part(0, count).copy_to(bytes.data());
    rest_ = rest_.part(count, rest_.size() - count);
    return bytes;
  }

  void read_header() {
    constexpr int newest_version = 3;
    constexpr int64_t longest_header = 1 << 20;
    const std::string start = take(std::min(std::ssize(npy_magic), rest_.size()));
    if (start.starts_with("PK")) fail("it is a zip archive, such as an .npz; unzip it, and load the .npy files in it");
    if (start != npy_magic) fail("it is not a .npy file");
    const int version = static_cast<unsigned char>(take(2)[0]);
    if (version < 1 || version > newest_version) fail(fmt::format("it has version {} of the .npy format", version));
    int64_t length = 0;
    for (int shift = 0; const unsigned char byte : take(version == 1 ? 2 : 4)) {
      length |= int64_t{byte} << shift;
      shift += 8;
    }
    if (length > longest_header) fail("its header is damaged");
    header_ = take(length);
    std::erase(header_, ' ');
    std::ranges::replace(header_, '"', '\'');
  }

  /// The rest of the header, from a key's value on.
  std::string_view value_of(std::string_view key) const {
    const std::string label = fmt::format("'{}':", key);
    const size_t at = header_.find(label);
    if (at == std::string::npos) fail(fmt::format("its header has no {}", key));
    return std::string_view(header_).substr(at + label.size());
  }

  static std::string_view quoted(std::string_view text) {
    return text.starts_with('\'') ? text.substr(1, text.find('\'', 1) - 1) : "one of named fields";
  }

  /// Checks it against the size of the file, before anything is allocated.
  Shape read_shape(int64_t element_bytes) const {
    std::string_view text = value_of("shape");
    if (!text.starts_with('(')) fail("its shape is damaged");
    text.remove_prefix(1);
    Shape shape;
    auto bytes = static_cast<double>(element_bytes);
    while (!text.starts_with(')')) {
      int64_t size = -1;
      const char* end = std::from_chars(text.data(), text.data() + text.size(), size).ptr;
      if (size < 0) fail("its shape is damaged");
      if (shape.size() == Shape::max_size) fail(fmt::format("it has over {} dimensions", Shape::max_size));
      shape.push_back(size);
      bytes *= static_cast<double>(size);
      text.remove_prefix(end - text.data());
      text.remove_prefix(std::min(text.find_first_not_of("L,"), text.size()));  // Python 2 wrote 3L
    }
    if (bytes != static_cast<double>(rest_.size())) {
      fail(fmt::format("shape {} takes {} bytes, but {} follow the header", shape, bytes, rest_.size()));
    }
    return shape;
  }

  Tensor read_elements(const NpyType& type, const Shape& shape, bool is_big_endian) {
    std::string swapped = is_big_endian ? take(rest_.size()) : "";
    for (auto element = swapped.begin(); element != swapped.end(); element += type.size()) {
      std::reverse(element, element + type.size());
    }
    const safetensors::Bytes bytes = is_big_endian ? safetensors::Bytes(swapped) : rest_;
    // A boolean may be any byte, so it is read as a number first.
    if (type.dtype == DType::boolean) {
      return kernels::clone(safetensors::Stored{DType::i64, shape, bytes, Narrow::u8}.tensor(), DType::boolean);
    }
    Tensor x = safetensors::Stored{type.dtype, shape, bytes, type.narrow}.tensor();
    if (type.code == "u8" && std::ranges::any_of(x.to_vector<int64_t>(), [](int64_t value) { return value < 0; })) {
      fail("it holds a number too large for i64");
    }
    return x;
  }

  std::string path_;
  safetensors::Bytes rest_;
  std::string header_;  // without its spaces
};

}  // namespace

Tensor load_npy(const std::string& path) { return NpyReader(path).read(); }

void save_npy(const Tensor& x, const std::string& path) {
  constexpr size_t alignment = 64;
  constexpr size_t before_header = npy_magic.size() + 4;
  const safetensors::Stored stored = safetensors::Stored::of(x);
  const NpyType& type = *std::ranges::find(npy_types, stored.dtype, &NpyType::dtype);
  std::string header =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", type.size() == 1 ? '|' : '<',
                  type.code, fmt::join(x.shape().begin(), x.shape().end(), ", "), x.dim() == 1 ? "," : "");
  header.append(alignment - 1 - (before_header + header.size()) % alignment, ' ');
  header += '\n';

  FileWriter file(path);
  file.write(npy_magic);
  file.write(std::string{1, 0, static_cast<char>(header.size() % 256), static_cast<char>(header.size() / 256)});
  file.write(header);
  stored.bytes.for_each_piece([&](std::string_view piece) { file.write(piece); });
  file.commit();
}

}  // namespace reel
