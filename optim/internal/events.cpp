#include <reel/optim/internal/events.h>

#include <bit>

// A record frames one protocol buffer, an Event. Each field starts with a byte that holds its number and its type.
namespace reel::optim::events {
namespace {

// Field numbers, from TensorBoard's event.proto and summary.proto.
constexpr int event_wall_time = 1;
constexpr int event_step = 2;
constexpr int event_file_version = 3;
constexpr int event_summary = 5;
constexpr int event_session_log = 7;
constexpr int session_log_status = 1;
constexpr int summary_value = 1;
constexpr int value_tag = 1;
constexpr int value_simple_value = 2;

enum class WireType { varint = 0, fixed64 = 1, length_delimited = 2, fixed32 = 5 };

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

std::string field_key(int number, WireType type) { return varint(number << 3 | static_cast<int>(type)); }

std::string field(int number, int64_t value) { return field_key(number, WireType::varint) + varint(value); }
std::string field(int number, double value) { return field_key(number, WireType::fixed64) + bytes_of(value); }
std::string field(int number, float value) { return field_key(number, WireType::fixed32) + bytes_of(value); }
std::string field(int number, const std::string& value) {
  return field_key(number, WireType::length_delimited) + varint(value.size()) + value;
}

/// CRC-32C, masked as the format asks: rotated, plus a constant.
std::string checksum(const std::string& bytes) {
  constexpr uint32_t polynomial = 0x82F63B78;
  constexpr int mask_rotation = 15;
  constexpr uint32_t mask_delta = 0xA282EAD8;
  uint32_t crc = ~0U;
  for (unsigned char byte : bytes) {
    crc ^= byte;
    for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? polynomial : 0);
  }
  return bytes_of(std::rotr(~crc, mask_rotation) + mask_delta);
}

std::string record(const std::string& event) {
  const std::string length = bytes_of<uint64_t>(event.size());
  return length + checksum(length) + event + checksum(event);
}

}  // namespace

std::string first_record(double wall_time) {
  return record(field(event_wall_time, wall_time) + field(event_file_version, "brain.Event:2"));
}

std::string start_record(double wall_time, int64_t step) {
  constexpr int64_t start = 1;  // a SessionLog's status
  return record(field(event_wall_time, wall_time) + field(event_step, step) +
                field(event_session_log, field(session_log_status, start)));
}

std::string scalars_record(double wall_time, int64_t step, const std::map<std::string, double>& scalars) {
  std::string summary;
  for (const auto& [tag, value] : scalars) {
    summary += field(summary_value, field(value_tag, tag) + field(value_simple_value, static_cast<float>(value)));
  }
  return record(field(event_wall_time, wall_time) + field(event_step, step) + field(event_summary, summary));
}

}  // namespace reel::optim::events
