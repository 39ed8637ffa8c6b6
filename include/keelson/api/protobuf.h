#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

// Kubernetes' protobuf form of the stable built-in kinds, which the API server reads and writes
// several times faster than JSON. An object decodes to the Value that its JSON parses to.
namespace keelson::protobuf {

inline constexpr std::string_view kContentType = "application/vnd.kubernetes.protobuf";

// The apiVersion and kind of a message. A plain value, which does not own its text.
struct Type {
  std::string_view api_version;
  std::string_view kind;
};

// What a request for only the metadata is answered with, for custom resources too.
inline constexpr Type kPartialObjectMetadata{"meta.k8s.io/v1", "PartialObjectMetadata"};

bool knows(Type type);
// Whether the bytes begin as an encoded object or list does, which JSON never can.
bool is_encoded(std::string_view bytes);

// A plain value.
struct DecodeOptions {
  // The fields to decode, as a tree of maps such as {"spec": {"nodeName": true}}. Anything but a
  // map stands for all that is under it. More than these may be decoded.
  Value outline;
  bool managed_fields = true;
};

// A plain value.
struct Decoded {
  Value value;
  // False if a wanted part was left out, such as a field that a newer server has added. Protobuf
  // does not carry the names of fields, so only JSON can give that part.
  bool is_whole = true;
};

// An object as it is sent alone or in a watch event, with its apiVersion and kind.
Result<Decoded> decode(std::string_view bytes, const DecodeOptions& options = {});
// An item of a list, which does not name its type. The value has no apiVersion and kind.
Result<Decoded> decode_item(Type type, std::string_view bytes, const DecodeOptions& options = {});
// Nothing unless the kind and every field are known and have the right type. Send JSON then, so
// that no field is lost and the server names what is wrong.
std::optional<std::string> encode(const Value& object);

// One frame of a watch. It points into that frame.
struct Event {
  std::string_view type;
  // For decode().
  std::string_view object;
};
Result<Event> read_event(std::string_view frame);

// Cuts a list into its items, or a watch into its frames, as the body arrives. One owner.
class Splitter {
 public:
  enum class Shape : std::uint8_t { watch, list };
  static constexpr std::size_t kMaxFrameBytes = 64U << 20U;

  explicit Splitter(Shape shape) : shape_(shape) {}

  void feed(std::string_view piece);
  // Valid until the next call of either, and empty when it needs another piece.
  Result<std::string_view> next();
  bool is_inside_frame() const { return used_ < held_.size(); }
  // An error unless a whole list has come.
  Result<Value> list_metadata() const;

 private:
  Result<std::string_view> next_event();
  Result<std::string_view> next_item();

  Shape shape_;
  std::string held_;
  std::size_t used_ = 0;
  bool has_begun_ = false;
  // The bytes of the list that are still to come, once its envelope has been opened.
  std::optional<std::uint64_t> list_left_;
  std::optional<std::string> metadata_;
};

}  // namespace keelson::protobuf
