#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "keelson/api/object.h"
#include "keelson/base/result.h"

#include "apps/proxy/store/layout.h"

namespace keelson::proxy {

// A resourceVersion, which etcd makes a rising number.
using Version = std::int64_t;
std::optional<Version> parse_version(std::string_view text);

// How to write an entry. What it adds is spliced into the output, never into the entry.
struct Rendering {
  // Write it as a PartialObjectMetadata.
  bool metadata_only = false;
  // Write it as a list's item, where a built-in object has no kind or apiVersion.
  bool is_item = false;
  // Replaces its resourceVersion. The text must need no JSON escapes.
  std::string_view version = {};
  // One more annotation, as `"name":"text"`.
  std::string_view annotation = {};
  // Protobuf is written as a list's item, and takes no annotation. The entry must have that part.
  Encoding encoding = Encoding::json;
};

class Entry;
using EntryPtr = std::shared_ptr<const Entry>;

// One cached object: what selectors read, and the server's own bytes. Immutable: any thread.
//
// The bytes are compressed against a base, which is the text of a similar object. An object that
// is like no other is its own base, so an entry never holds much more than its plain text. Its
// protobuf, which has the same strings, is compressed against its own text.
class Entry : public std::enable_shared_from_this<Entry> {
 public:
  // `object` must have a WireJson. `similar` is the entry to compress against: the object's last
  // version or a neighbour, or nullptr.
  static Result<EntryPtr> make(const Layout& layout, const Object& object, const Entry* similar);

  const Key& key() const { return key_; }
  Version version() const { return version_; }
  const Value& labels() const { return labels_; }
  // The text of a selectable field, by the index that Layout::find_field() gives.
  std::string_view field(std::size_t place) const { return fields_[place].as_string(); }
  // The size of its JSON, uncompressed.
  std::size_t size() const { return size_; }
  // Less than the Layout's part if the object has a field that keelson does not know.
  ProtobufPart protobuf_part() const { return protobuf_part_; }
  bool has_protobuf(bool metadata_only) const {
    return protobuf_part_ >= (metadata_only ? ProtobufPart::metadata : ProtobufPart::whole);
  }
  std::size_t protobuf_size(bool metadata_only) const {
    return metadata_only ? protobuf_metadata_size_ : protobuf_size_;
  }

  void append_to(std::string& out, const Layout& layout, const Rendering& rendering) const;

 private:
  struct Span {
    std::uint32_t begin = 0;
    std::uint32_t end = 0;
  };

  void pack(std::string_view text, const Entry* similar);
  void unpack(std::string& out) const;
  void pack_protobuf(const Layout& layout, std::string_view text);
  void append_protobuf(std::string& out, const Rendering& rendering) const;

  Key key_;
  Version version_ = 0;
  Value labels_;
  Value fields_;
  // Both are strings. When `packed_` is empty, `base_` is the entry's own text.
  Value base_;
  Value packed_;
  Value packed_protobuf_;
  std::uint32_t size_ = 0;
  std::uint32_t protobuf_size_ = 0;
  std::uint32_t protobuf_metadata_size_ = 0;
  // Byte ranges in the text. `annotations_` is empty when the object has none.
  Span metadata_;
  Span version_text_;
  Span annotations_;
  // The text lacks the Layout's opening, as a list's item does.
  bool is_bare_ = false;
  ProtobufPart protobuf_part_ = ProtobufPart::none;
};

}  // namespace keelson::proxy
