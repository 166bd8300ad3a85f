#include <reel/models/text/internal/pipeline/sentencepiece_file.h>
#include <reel/models/text/internal/pipeline/steps.h>

#include <cstring>

namespace reel::text::pipeline {
namespace {

/// Reads the fields of a protocol buffer in turn.
class ProtoFields {
 public:
  explicit ProtoFields(std::string_view message) : rest_(message) {}

  /// False at the end.
  bool next() {
    enum WireType : uint64_t { varint = 0, fixed64 = 1, sized = 2, fixed32 = 5 };
    constexpr int type_bits = 3;
    if (rest_.empty()) return false;
    const uint64_t tag = take_varint();
    number = tag >> type_bits;
    integer = 0;
    bytes = {};
    switch (tag % (1 << type_bits)) {
      case varint:
        integer = take_varint();
        break;
      case fixed64:
        bytes = take(sizeof(uint64_t));
        break;
      case sized:
        bytes = take(take_varint());
        break;
      case fixed32:
        bytes = take(sizeof(uint32_t));
        break;
      default:
        refuse();
    }
    return true;
  }

  uint64_t number = 0;
  uint64_t integer = 0;
  std::string_view bytes;

 private:
  [[noreturn]] static void refuse() { throw Error("it is not a SentencePiece model, or is cut short"); }

  std::string_view take(uint64_t size) {
    if (size > rest_.size()) refuse();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  /// Each byte gives 7 bits, and its top bit says that another follows.
  uint64_t take_varint() {
    uint64_t value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = static_cast<unsigned char>(take(1)[0]);
      value |= (byte & 0x7F) << shift;
      if (byte < 0x80) return value;
    }
    refuse();
  }

  std::string_view rest_;
};

// The numbers here are those of sentencepiece_model.proto.
SentencePieceFile::Piece piece_from(std::string_view message) {
  enum Field : uint64_t { text = 1, score = 2, type = 3 };
  enum Type : uint64_t { control = 3, user_defined = 4 };
  SentencePieceFile::Piece piece;
  for (ProtoFields field(message); field.next();) {
    if (field.number == text) {
      piece.text = field.bytes;
    } else if (field.number == score && field.bytes.size() == sizeof piece.score) {
      std::memcpy(&piece.score, field.bytes.data(), sizeof piece.score);
    } else if (field.number == type) {
      piece.is_control = field.integer == control;
      piece.is_user_defined = field.integer == user_defined;
    }
  }
  return piece;
}

}  // namespace

SentencePieceFile::SentencePieceFile(std::string_view bytes) {
  constexpr uint64_t piece_field = 1;
  constexpr uint64_t normalizer_field = 3;
  constexpr uint64_t table_field = 2;  // of the normalizer
  for (ProtoFields field(bytes); field.next();) {
    if (field.number == piece_field) pieces.push_back(piece_from(field.bytes));
    if (std::ssize(pieces) > most_ids) throw Error("it has more pieces than the limit of {}", most_ids);
    if (field.number != normalizer_field) continue;
    for (ProtoFields option(field.bytes); option.next();) {
      if (option.number == table_field) character_map = option.bytes;
    }
  }
  if (pieces.empty()) throw Error("it is not a SentencePiece model, or has no pieces");
}

}  // namespace reel::text::pipeline
