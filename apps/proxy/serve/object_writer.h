#pragma once

#include <memory>
#include <string>

#include "apps/proxy/serve/read_request.h"
#include "apps/proxy/serve/serialization_cache.h"

namespace keelson::proxy {

// Writes the objects of one reply, in the encoding that was asked for. A large object is written in
// slices, so call append_slice() until is_writing() is false before the next object. One loop.
class ObjectWriter {
 public:
  using OneLoop = void;

  static constexpr std::size_t kSliceBytes = 16U << 10U;

  ObjectWriter(const ReadRequest& read, std::shared_ptr<const Layout> layout,
               std::shared_ptr<SerializationCache> cache);

  // False for protobuf that the entry does not have. The three below must not be called then.
  bool can_write(const Entry& entry) const;
  // As the whole reply to a get.
  void append_object(std::string& out, const Entry& entry);
  // In JSON, a comma goes before all items but the first.
  void append_item(std::string& out, const Entry& entry);
  // `version` and `annotation` are as in a Rendering.
  void append_event(std::string& out, std::string_view type, const Entry& entry,
                    std::string_view version, std::string_view annotation = {});

  bool is_writing() const { return large_ != nullptr; }
  void append_slice(std::string& out);

 private:
  template <class Prefix>
  void append(std::string& out, const Entry& entry, const Rendering& rendering,
              std::string_view json_suffix, Prefix protobuf_prefix);

  Rendering rendering_;
  std::shared_ptr<const Layout> layout_;
  std::shared_ptr<SerializationCache> cache_;
  bool has_item_ = false;
  // The object that is being written in slices, how much of it has been, and what goes after it.
  std::shared_ptr<SerializationCache::Serialization> large_;
  std::size_t written_ = 0;
  std::string_view suffix_;
};

}  // namespace keelson::proxy
