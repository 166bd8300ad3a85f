#include <reel/core/cpu/basic.h>
#include <reel/core/creation.h>
#include <reel/core/internal/access.h>
#include <reel/core/internal/geometry.h>
#include <reel/core/internal/hash.h>
#include <reel/core/internal/safetensors_format.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>
#include <set>

// A file is the length of its header in eight bytes, the header in JSON, and the tensors' bytes with no gaps.
namespace reel::safetensors {
namespace {

using Json = nlohmann::json;
using StoredTensors = std::map<std::string, Stored>;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr uint64_t longest_header = 100'000'000;
constexpr auto metadata_key = "__metadata__";
constexpr auto version_key = "reel.version";
constexpr auto checksum_key = "reel.checksum";
constexpr auto version = "1";
constexpr std::array<std::string_view, 4> dtype_names{"F32", "F64", "I64", "BOOL"};  // in the order of DType

std::string_view name_of(DType dtype) { return dtype_names.at(static_cast<size_t>(dtype)); }

/// `x` is contiguous.
std::string_view bytes_of(const Tensor& x) {
  return {reinterpret_cast<const char*>(detail::Access::bytes(x)),
          static_cast<size_t>(x.numel() * element_size(x.dtype()))};
}

std::string checksum(const StoredTensors& tensors, const Metadata& metadata) {
  uint64_t hash = 0;
  for (const auto& [key, value] : metadata) {
    if (key.starts_with("reel.") && key != version_key && key != checksum_key) {
      hash = hash_bytes(hash_bytes(hash, key), value);
    }
  }
  for (const auto& [name, x] : tensors) {
    hash = hash_bytes(hash_bytes(hash, name), name_of(x.dtype));
    for (int64_t size : x.shape) hash = hash_bytes(hash, std::to_string(size));
    hash = hash_bytes(hash, x.bytes);
  }
  return fmt::format("{:016x}", hash);
}

struct Entry {
  std::string name;
  DType dtype;
  Shape shape;
  int64_t begin;
  int64_t end;
  Half half;
};

std::vector<int64_t> sizes_in(const Json& list) {
  if (!list.is_array() || !std::all_of(list.begin(), list.end(), std::mem_fn(&Json::is_number_unsigned))) {
    throw Error("{} is not a list of sizes", list.dump());
  }
  return list;
}

Entry parse_entry(const std::string& name, const Json& fields) {
  const std::string dtype = fields.at("dtype");
  const Half half = dtype == "F16" ? Half::f16 : dtype == "BF16" ? Half::bf16 : Half::none;
  const auto* const known = std::find(dtype_names.begin(), dtype_names.end(), half == Half::none ? dtype : "F32");
  if (known == dtype_names.end())
    throw Error("'{}' is {}, and Reel reads F16, BF16, F32, F64, I64 and BOOL", name, dtype);
  const std::vector<int64_t> offsets = sizes_in(fields.at("data_offsets"));
  if (offsets.size() != 2) throw Error("'{}' has {} offsets, not two", name, offsets.size());
  return {name, static_cast<DType>(known - dtype_names.begin()), sizes_in(fields.at("shape")), offsets[0], offsets[1],
          half};
}

Json parse_header(std::string_view text) {
  std::set<std::string> names;
  Json header = Json::parse(text, [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > 3) throw Error("its header nests too deeply");
    if (depth == 1 && event == Json::parse_event_t::key && !names.insert(value.get<std::string>()).second) {
      throw Error("it has {} twice", value.dump());
    }
    return true;
  });
  if (!header.is_object()) throw Error("its header is not a JSON object");
  return header;
}

StoredTensors read_tensors(const Json& header, std::string_view data) {
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.items()) {
    if (name != metadata_key) entries.push_back(parse_entry(name, fields));
  }
  std::ranges::sort(entries, {}, [](const Entry& entry) { return std::pair(entry.begin, entry.end); });

  StoredTensors tensors;
  int64_t at = 0;
  for (const Entry& entry : entries) {
    const int64_t size = checked_numel(entry.shape) * (entry.half == Half::none ? element_size(entry.dtype) : 2);
    if (entry.begin != at || entry.end != at + size)
      throw Error("the offsets of '{}' do not fit its shape", entry.name);
    if (entry.end > std::ssize(data)) throw Error("it is cut short, inside '{}'", entry.name);
    const std::string_view bytes = data.substr(at, size);
    if (entry.dtype == DType::boolean && bytes.find_first_not_of({"\0\1", 2}) != std::string_view::npos) {
      throw Error("'{}' holds a boolean that is neither 0 nor 1", entry.name);
    }
    tensors[entry.name] = {entry.dtype, entry.shape, bytes, entry.half};
    at = entry.end;
  }
  if (at != std::ssize(data)) throw Error("{} bytes follow its last tensor", std::ssize(data) - at);
  return tensors;
}

Contents read(std::string_view bytes) {
  uint64_t length = 0;
  if (bytes.size() >= sizeof length) std::memcpy(&length, bytes.data(), sizeof length);
  if (length == 0 || length > longest_header || length > bytes.size() - sizeof length) {
    throw Error("it is cut short, or is not a safetensors file");
  }
  const Json header = parse_header(bytes.substr(sizeof length, length));
  Metadata metadata;
  if (header.contains(metadata_key) && !header[metadata_key].is_null()) header[metadata_key].get_to(metadata);
  const bool is_ours = metadata.contains(version_key) || metadata.contains(checksum_key);
  if (is_ours && metadata[version_key] != version) {
    throw Error("its format version is '{}', and this Reel reads version {}", metadata[version_key], version);
  }
  StoredTensors tensors = read_tensors(header, bytes.substr(sizeof length + length));
  if (is_ours && metadata[checksum_key] != checksum(tensors, metadata)) {
    throw Error("it is damaged: its checksum does not match");
  }
  return {std::move(tensors), std::move(metadata)};
}

}  // namespace

Stored Stored::of(const Tensor& x) { return {x.dtype(), x.shape(), bytes_of(x)}; }

Tensor Stored::tensor() const {
  Tensor x = empty(shape, dtype);
  copy_to(x);
  return x;
}

void Stored::copy_to(const Tensor& x) const {
  if (x.dtype() != dtype || !x.is_contiguous()) return x.assign(tensor());
  if (half != Half::none) return kernels::widen_halves(bytes.data(), half == Half::bf16, x);
  std::memmove(detail::Access::mutable_bytes(x), bytes.data(), bytes.size());
}

NamedTensors Contents::tensors() const {
  NamedTensors copies;
  for (const auto& [name, x] : stored) copies[name] = x.tensor();
  return copies;
}

std::string encode(const NamedTensors& tensors, Metadata metadata) {
  NamedTensors dense;
  StoredTensors stored;
  for (const auto& [name, x] : tensors) stored[name] = Stored::of(dense[name] = kernels::dense(x));
  if (dense.contains(metadata_key)) throw Error("save: the name {} is reserved", metadata_key);
  metadata["format"] = "pt";  // without it, Hugging Face's transformers refuses a file that has metadata
  metadata[version_key] = version;
  metadata[checksum_key] = checksum(stored, metadata);

  Json header = {{metadata_key, metadata}};
  std::vector<std::string_view> pieces;
  size_t size = 0;
  for (int64_t width : {8, 4, 1}) {  // widest first, which keeps every tensor aligned
    for (const auto& [name, x] : dense) {
      if (element_size(x.dtype()) != width) continue;
      const size_t begin = std::exchange(size, size + pieces.emplace_back(bytes_of(x)).size());
      header[name] = {{"dtype", name_of(x.dtype())},
                      {"shape", std::vector(x.shape().begin(), x.shape().end())},
                      {"data_offsets", {begin, size}}};
    }
  }
  std::string text;
  try {
    text = header.dump();
  } catch (const Json::exception&) {
    throw Error("save: a name is not UTF-8");
  }
  const uint64_t length = (text.size() + 7) / 8 * 8;
  text.resize(length, ' ');
  std::string bytes(reinterpret_cast<const char*>(&length), sizeof length);
  bytes.reserve(sizeof length + length + size);
  bytes += text;
  for (std::string_view piece : pieces) bytes += piece;
  return bytes;
}

Contents decode(std::string_view bytes, const std::string& source) {
  try {
    return read(bytes);
  } catch (const Json::exception& error) {
    throw Error("cannot load {}: its header is damaged ({})", source, error.what());
  } catch (const Error& error) {
    throw Error("cannot load {}: {}", source, error.what());
  }
}

}  // namespace reel::safetensors
