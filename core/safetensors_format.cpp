#include <reel/core/internal/geometry.h>
#include <reel/core/internal/hash.h>
#include <reel/core/internal/safetensors_format.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

// A file is the length of its header in 8 bytes, the header in JSON, and the tensors' bytes with no gaps.
namespace reel::safetensors {
namespace {

using Json = nlohmann::json;
using StoredTensors = std::map<std::string, Stored>;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr int64_t longest_header = 100'000'000;
constexpr auto metadata_key = "__metadata__";
constexpr auto version_key = "reel.version";
constexpr auto checksum_key = "reel.checksum";
constexpr std::string_view quantized_prefix = "reel.quantized.";  // and then a tensor's name
constexpr auto plain_version = "1";
constexpr auto quantized_version = "2";  // only a file with such a tensor needs it

/// A dtype as a file has it.
struct FileType {
  std::string_view name;
  DType dtype;
  Narrow narrow;
  int64_t size;  ///< of one element, in bytes
};

constexpr std::array<FileType, 12> file_types{{{"F32", DType::f32, Narrow::none, 4},
                                               {"F64", DType::f64, Narrow::none, 8},
                                               {"I64", DType::i64, Narrow::none, 8},
                                               {"BOOL", DType::boolean, Narrow::none, 1},
                                               {"F16", DType::f32, Narrow::f16, 2},
                                               {"BF16", DType::f32, Narrow::bf16, 2},
                                               {"I8", DType::i64, Narrow::i8, 1},
                                               {"U8", DType::i64, Narrow::u8, 1},
                                               {"I16", DType::i64, Narrow::i16, 2},
                                               {"U16", DType::i64, Narrow::u16, 2},
                                               {"I32", DType::i64, Narrow::i32, 4},
                                               {"U32", DType::i64, Narrow::u32, 4}}};

const FileType& file_type_of(DType dtype, Narrow narrow = Narrow::none) {
  return *std::find_if(file_types.begin(), file_types.end(),
                       [&](const FileType& type) { return type.dtype == dtype && type.narrow == narrow; });
}

std::string_view name_of(DType dtype) { return file_type_of(dtype).name; }

uint64_t hash_of(const Metadata& metadata) {
  uint64_t hash = 0;
  for (const auto& [key, value] : metadata) {
    if (key.starts_with("reel.") && key != version_key && key != checksum_key) {
      hash = hash_bytes(hash_bytes(hash, key), value);
    }
  }
  return hash;
}

/// The checksum continues the metadata's hash over each tensor, in the order of their names.
uint64_t hash_tensor(uint64_t hash, const std::string& name, const Stored& x) {
  hash = hash_bytes(hash_bytes(hash, name), name_of(x.dtype));
  for (int64_t size : x.shape) hash = hash_bytes(hash, std::to_string(size));
  x.bytes.for_each_piece([&](std::string_view piece) { hash = hash_words(hash, piece); });
  return hash_word(hash, x.bytes.size());
}

std::string as_checksum(uint64_t hash) { return fmt::format("{:016x}", hash); }

/// One tensor's entry in the header. `begin` and `end` are byte offsets into the data.
struct HeaderEntry {
  std::string name;
  std::string dtype;
  Shape shape;
  int64_t begin;
  int64_t end;
};

std::vector<int64_t> sizes_in(const Json& list) {
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), std::mem_fn(&Json::is_number_unsigned))) {
    throw Error("{} is not a list of sizes", list.dump());
  }
  return list;
}

HeaderEntry parse_entry(const std::string& name, const Json& fields) {
  const std::vector<int64_t> offsets = sizes_in(fields.at("data_offsets"));
  if (offsets.size() != 2) throw Error("'{}' has {} offsets, not two", name, offsets.size());
  return {name, fields.at("dtype"), sizes_in(fields.at("shape")), offsets[0], offsets[1]};
}

/// A first pass over a header, which rejects duplicate names and deep nesting. Doing that in the parser's own callback
/// would take time that is quadratic in the number of tensors.
class HeaderCheck : public nlohmann::json_sax<Json> {
 public:
  bool start_object(size_t) override { return go_deeper(); }
  bool start_array(size_t) override { return go_deeper(); }
  bool end_object() override { return go_back(); }
  bool end_array() override { return go_back(); }

  bool key(string_t& name) override {
    if (depth_ == 1 && !names_.insert(name).second) throw Error("it has {} twice", Json(name).dump());
    return true;
  }

  bool null() override { return true; }
  bool boolean(bool) override { return true; }
  bool number_integer(number_integer_t) override { return true; }
  bool number_unsigned(number_unsigned_t) override { return true; }
  bool number_float(number_float_t, const string_t&) override { return true; }
  bool string(string_t&) override { return true; }
  bool binary(binary_t&) override { return true; }
  bool parse_error(size_t, const std::string&, const Json::exception&) override { return false; }

 private:
  bool go_deeper() {
    constexpr int deepest = 4;  // a shape's list is at 3
    ++depth_;
    if (depth_ > deepest) throw Error("its header nests too deeply");
    return true;
  }

  bool go_back() {
    --depth_;
    return depth_ >= 0;
  }

  int depth_ = 0;
  std::set<std::string> names_;
};

Json parse_header(const Bytes& bytes) {
  std::string text(bytes.size(), '\0');
  bytes.copy_to(text.data());
  HeaderCheck check;
  Json::sax_parse(text, &check);
  Json header = Json::parse(text);  // which reports any error of syntax
  if (!header.is_object()) throw Error("its header is not a JSON object");
  return header;
}

bool are_booleans(const Bytes& bytes) {
  bool are_all = true;
  bytes.for_each_piece([&](std::string_view piece) {
    are_all &= piece.find_first_not_of({"\0\1", 2}) == std::string_view::npos;
  });
  return are_all;
}

Stored stored_at(const HeaderEntry& entry, const Bytes& bytes) {
  const int64_t count = checked_numel(entry.shape);
  const auto* type = std::find_if(file_types.begin(), file_types.end(),
                                  [&](const FileType& known) { return known.name == entry.dtype; });
  Stored x{DType::f32, entry.shape, bytes};
  if (type == file_types.end()) {
    x.fault = fmt::format("'{}' is {}, and Reel reads floats of 16 to 64 bits, integers but for U64, and BOOL",
                          entry.name, entry.dtype);
    return x;
  }
  if (bytes.size() != count * type->size) throw Error("the offsets of '{}' do not fit its shape", entry.name);
  x.dtype = type->dtype;
  x.narrow = type->narrow;
  if (x.dtype == DType::boolean && !are_booleans(bytes)) {
    x.fault = fmt::format("'{}' holds a boolean that is neither 0 nor 1", entry.name);
  }
  return x;
}

StoredTensors read_tensors(const Json& header, const Bytes& data) {
  std::vector<HeaderEntry> entries;
  for (const auto& [name, fields] : header.items()) {
    if (name != metadata_key) entries.push_back(parse_entry(name, fields));
  }
  std::ranges::sort(entries, {}, [](const HeaderEntry& entry) { return std::pair(entry.begin, entry.end); });

  StoredTensors tensors;
  int64_t at = 0;
  for (const HeaderEntry& entry : entries) {
    if (entry.begin != at || entry.end < at) throw Error("the offsets of '{}' do not fit its shape", entry.name);
    if (entry.end > data.size()) throw Error("it is cut short, inside '{}'", entry.name);
    tensors[entry.name] = stored_at(entry, data.part(at, entry.end - at));
    at = entry.end;
  }
  if (at != data.size()) throw Error("{} bytes follow its last tensor", data.size() - at);
  return tensors;
}

/// Such as "int4 1536 576", or "int8 768 2304 transposed".
std::string describe(Quantization quantization, const Shape& shape) {
  return fmt::format("{} {} {}{}", quantization.precision, shape[0], shape[1],
                     quantization.is_transposed ? " transposed" : "");
}

/// Turns a list of bytes into the weight that `description` says it is.
void take_as_quantized(Stored& x, const std::string& name, const std::string& description) {
  std::istringstream words(description);
  std::string precision;
  int32_t rows = 0;
  int32_t columns = 0;
  words >> precision >> rows >> columns;
  const Quantization quantization{precision == "int4" ? Precision::int4 : Precision::int8,
                                  description.ends_with("transposed")};
  const Shape shape{rows, columns};
  const bool is_plausible = rows > 0 && columns > 0 && shape.numel() <= 2 * x.bytes.size();
  if (!is_plausible || description != describe(quantization, shape) || x.narrow != Narrow::u8 ||
      x.bytes.size() != quantized_size(shape, quantization)) {
    throw Error("'{}' is not the weight that its metadata describes", name);
  }
  x = {.dtype = DType::f32, .shape = shape, .bytes = x.bytes, .quantization = quantization};
}

Contents read(const Bytes& bytes) {
  // The header.
  int64_t length = 0;
  constexpr int64_t header_start = sizeof length;
  if (bytes.size() >= header_start) bytes.part(0, header_start).copy_to(&length);
  if (length <= 0 || length > longest_header || length > bytes.size() - header_start) {
    throw Error("it is cut short, or is not a safetensors file");
  }
  const Json header = parse_header(bytes.part(header_start, length));

  // The metadata. Only Reel's own files have a version and a checksum.
  Metadata metadata;
  if (header.contains(metadata_key) && !header[metadata_key].is_null()) header[metadata_key].get_to(metadata);
  const bool is_ours = metadata.contains(version_key) || metadata.contains(checksum_key);
  if (is_ours && metadata[version_key] != plain_version && metadata[version_key] != quantized_version) {
    throw Error("its format version is '{}', and this Reel reads up to version {}", metadata[version_key],
                quantized_version);
  }

  // The tensors, and their checksum.
  const int64_t data_start = header_start + length;
  StoredTensors tensors = read_tensors(header, bytes.part(data_start, bytes.size() - data_start));
  if (is_ours) {
    uint64_t hash = hash_of(metadata);
    for (auto& [name, x] : tensors) {
      const auto description = metadata.find(std::string(quantized_prefix) + name);
      if (description != metadata.end()) take_as_quantized(x, name, description->second);
      hash = hash_tensor(hash, name, x);
    }
    if (metadata[checksum_key] != as_checksum(hash)) throw Error("it is damaged: its checksum does not match");
  }
  return {std::move(tensors), std::move(metadata)};
}

}  // namespace

int64_t stored_size(DType dtype, Narrow narrow) { return file_type_of(dtype, narrow).size; }

NamedTensors Contents::tensors() const {
  NamedTensors copies;
  for (const auto& [name, x] : stored) copies[name] = x.tensor();
  return copies;
}

void encode(const NamedTensors& tensors, Metadata metadata, detail::FunctionRef<void(std::string_view)> write) {
  if (tensors.contains(metadata_key)) throw Error("save: the name {} is reserved", metadata_key);

  metadata[version_key] = plain_version;
  for (const auto& [name, x] : tensors) {
    const std::optional<Quantization> quantization = outline_of(x).quantization;
    if (!quantization) continue;
    metadata[std::string(quantized_prefix) + name] = describe(*quantization, x.shape());
    metadata[version_key] = quantized_version;
  }

  // The checksum goes in the header, so it takes a pass of its own.
  uint64_t hash = hash_of(metadata);
  for (const auto& [name, x] : tensors) hash = hash_tensor(hash, name, Stored::of(x));
  metadata["format"] = "pt";  // without it, Hugging Face's transformers refuses a file that has metadata
  metadata[checksum_key] = as_checksum(hash);

  // Lay the tensors out.
  Json header = {{metadata_key, metadata}};
  std::vector<const Tensor*> in_order;
  int64_t size = 0;
  for (int64_t width : {8, 4, 2, 1}) {  // widest first, which keeps every tensor aligned
    for (const auto& [name, x] : tensors) {
      const Outline outline = outline_of(x);
      const FileType& type =
          outline.quantization ? file_type_of(DType::i64, Narrow::u8) : file_type_of(x.dtype(), outline.narrow);
      if (type.size != width) continue;
      in_order.push_back(&x);
      const Shape shape = outline.quantization ? Shape{outline.size} : x.shape();
      header[name] = {{"dtype", type.name},
                      {"shape", std::vector(shape.begin(), shape.end())},
                      {"data_offsets", {size, size + outline.size}}};
      size += outline.size;
    }
  }

  // Write the header, padded with spaces so that the data is aligned, and then the data.
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::exception&) {
    throw Error("save: a name is not UTF-8");
  }
  constexpr size_t alignment = 8;  // the widest element
  const uint64_t length = (text.size() + alignment - 1) / alignment * alignment;
  text.resize(length, ' ');
  write({reinterpret_cast<const char*>(&length), sizeof length});
  write(text);
  for (const Tensor* x : in_order) Stored::of(*x).bytes.for_each_piece(write);
}

std::string encode(const NamedTensors& tensors, const Metadata& metadata) {
  std::string bytes;
  encode(tensors, metadata, [&](std::string_view piece) { bytes += piece; });
  return bytes;
}

void save(const NamedTensors& tensors, const Metadata& metadata, const std::string& path) {
  FileWriter file(path);
  encode(tensors, metadata, [&](std::string_view piece) { file.write(piece); });
  file.commit();
}

Contents open(const std::string& path) { return decode(Bytes(std::make_shared<FileReader>(path)), path); }

Contents decode(const Bytes& bytes, const std::string& source) {
  try {
    return read(bytes);
  } catch (const Json::exception& error) {
    throw Error("cannot load {}: its header is damaged ({})", source, error.what());
  } catch (const Error& error) {
    throw Error("cannot load {}: {}", source, error.what());
  }
}

}  // namespace reel::safetensors
