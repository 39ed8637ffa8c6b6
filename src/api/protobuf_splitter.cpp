#include <protozero/varint.hpp>

#include <utility>

#include "src/api/protobuf_schema.h"

namespace keelson::protobuf {
namespace {

// Tags of fields that hold bytes: the envelope's contents, and a list's metadata and items.
constexpr std::uint64_t kBytesWireType = 2;
constexpr std::uint64_t kContentsTag = (2 * 8) + kBytesWireType;
constexpr std::uint64_t kMetadataTag = (1 * 8) + kBytesWireType;
constexpr std::uint64_t kItemTag = (2 * 8) + kBytesWireType;

// protozero's reader needs a whole message, so the fields of the list itself are opened with this
// as they arrive. It gives nothing until the number is whole, and one too long for any list as the
// largest.
std::optional<std::uint64_t> take_varint(std::string_view& bytes) {
  if (bytes.empty()) return std::nullopt;
  const char* next = bytes.data();
  try {
    const std::uint64_t number = protozero::decode_varint(&next, next + bytes.size());
    bytes.remove_prefix(static_cast<std::size_t>(next - bytes.data()));
    return number;
  } catch (const protozero::end_of_buffer_exception&) {
    return std::nullopt;
  } catch (const protozero::exception&) {
    return UINT64_MAX;
  }
}

Error not_a_list() { return Error("the answer is not a whole list in protobuf"); }

Result<> check_frame_size(std::uint64_t size) {
  if (size == 0) return Error("an object is empty");
  if (size <= Splitter::kMaxFrameBytes) return {};
  return fail("an object is larger than {} MiB", Splitter::kMaxFrameBytes >> 20U);
}

}  // namespace

void Splitter::feed(std::string_view piece) {
  held_.erase(0, std::exchange(used_, 0));
  // A watch lasts minutes, and should not hold on to the room that one burst needed.
  if (held_.empty() && held_.capacity() > 4 * piece.size()) held_.shrink_to_fit();
  held_ += piece;
}

Result<std::string_view> Splitter::next() {
  return shape_ == Shape::watch ? next_event() : next_item();
}

// Each frame follows its size, which has four bytes with the highest first.
Result<std::string_view> Splitter::next_event() {
  const std::string_view bytes = std::string_view(held_).substr(used_);
  if (bytes.size() < 4) return std::string_view();
  std::size_t size = 0;
  for (const char byte : bytes.substr(0, 4)) size = (size << 8U) | static_cast<unsigned char>(byte);
  KEELSON_CHECK(check_frame_size(size));
  if (bytes.size() - 4 < size) return std::string_view();
  used_ += 4 + size;
  return bytes.substr(4, size);
}

Result<std::string_view> Splitter::next_item() {
  if (!has_begun_) {
    if (held_.size() < kMagic.size()) return std::string_view();
    if (!is_encoded(held_)) return not_a_list();
    used_ = kMagic.size();
    has_begun_ = true;
  }
  while (list_left_ != 0) {
    std::string_view bytes = std::string_view(held_).substr(used_);
    const std::optional<std::uint64_t> tag = take_varint(bytes);
    if (tag && *tag % 8 != kBytesWireType) return not_a_list();
    const std::optional<std::uint64_t> size = tag ? take_varint(bytes) : std::nullopt;
    if (!tag || !size) return std::string_view();
    const std::size_t header = held_.size() - used_ - bytes.size();
    if (!list_left_ && *tag == kContentsTag) {
      list_left_ = size;
      used_ += header;
      continue;
    }
    const bool is_item = list_left_ && *tag == kItemTag;
    if (is_item || *size > 0) KEELSON_CHECK(check_frame_size(*size));
    if (list_left_ && header + *size > *list_left_) return not_a_list();
    if (*size > bytes.size()) return std::string_view();
    used_ += header + *size;
    if (!list_left_) continue;
    *list_left_ -= header + *size;
    if (is_item) return bytes.substr(0, *size);
    if (*tag == kMetadataTag) metadata_ = bytes.substr(0, *size);
  }
  // The rest of the envelope says nothing that is needed.
  used_ = held_.size();
  return std::string_view();
}

Result<Value> Splitter::list_metadata() const {
  // Taking anything else for an empty list would report every object as deleted.
  if (list_left_ != 0 || !metadata_) return not_a_list();
  KEELSON_TRY(Decoded decoded, decode_message(list_metadata_fields(), *metadata_, {}));
  return std::move(decoded.value);
}

}  // namespace keelson::protobuf
