#include <reel/optim/internal/events.h>

#include <bit>

// A record frames one protocol buffer, an Event. Each field starts with a byte that holds its number and its type.
namespace reel::optim::events {
namespace {

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field(int number, int64_t value) { return varint(number << 3) + varint(value); }
std::string field(int number, double value) { return varint(number << 3 | 1) + bytes_of(value); }
std::string field(int number, const std::string& value) {
  return varint(number << 3 | 2) + varint(value.size()) + value;
}
std::string field(int number, float value) { return varint(number << 3 | 5) + bytes_of(value); }

/// CRC-32C, masked.
std::string checksum(const std::string& bytes) {
  uint32_t crc = ~0U;
  for (unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78 : 0);
  }
  return bytes_of(std::rotr(~crc, 15) + 0xA282EAD8);
}

std::string record(const std::string& event) {
  const std::string length = bytes_of<uint64_t>(event.size());
  return length + checksum(length) + event + checksum(event);
}

}  // namespace

std::string first_record(double wall_time) { return record(field(1, wall_time) + field(3, "brain.Event:2")); }

std::string start_record(double wall_time, int64_t step) {
  constexpr int64_t start = 1;  // a SessionLog's status
  return record(field(1, wall_time) + field(2, step) + field(7, field(1, start)));
}

std::string scalars_record(double wall_time, int64_t step, const std::map<std::string, double>& scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars) summary += field(1, field(1, tag) + field(2, static_cast<float>(value)));
  return record(field(1, wall_time) + field(2, step) + field(5, summary));
}

}  // namespace reel::optim::events
