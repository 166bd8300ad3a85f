// Reads Fashion-MNIST (Xiao, Rasul and Vollgraf 2017), from Debian's dataset-fashion-mnist.
#pragma once

#include <reel/reel.h>
#include <zlib.h>

constexpr const char* fashion_mnist_folder = "/usr/share/datasets/fashion-mnist";

// The first bytes of an IDX file after its header.
inline reel::Tensor read_bytes(const std::string& path, int header, const reel::Shape& shape) {
  std::vector<uint8_t> bytes(header + shape.numel());
  gzFile file = gzopen(path.c_str(), "rb");
  const bool is_whole = file && gzfread(bytes.data(), bytes.size(), 1, file) == 1;
  gzclose(file);
  if (!is_whole) throw reel::Error("cannot read {} items from {}", shape[0], path);
  return reel::tensor(std::vector<float>(bytes.begin() + header, bytes.end()), shape);
}

// [count, 1, 28, 28], from 0 to 255. `prefix` is the folder, and then "/train" or "/t10k".
inline reel::Tensor read_images(const std::string& prefix, int64_t count) {
  constexpr int header_bytes = 16;
  return read_bytes(prefix + "-images-idx3-ubyte.gz", header_bytes, {count, 1, 28, 28});
}

// [count] of i64
inline reel::Tensor read_labels(const std::string& prefix, int64_t count) {
  constexpr int header_bytes = 8;
  return cast(read_bytes(prefix + "-labels-idx1-ubyte.gz", header_bytes, {count}), reel::DType::i64);
}
