#pragma once

#include <list>
#include <map>
#include <memory>
#include <string>
#include <tuple>

#include "apps/proxy/store/entry.h"

namespace keelson::proxy {

// Holds the bytes of large objects while replies send them, once for all those replies. Past its
// limit it drops the bytes that were used least recently, and makes them again if they are needed.
// So a slow client holds no more than the slice that it is reading. One loop.
class SerializationCache : public std::enable_shared_from_this<SerializationCache> {
 public:
  using OneLoop = void;

  // One object in one form. Its bytes are freed with its last reader.
  class Serialization;

  explicit SerializationCache(std::size_t max_bytes = 32U << 20U) : max_bytes_(max_bytes) {}

  std::shared_ptr<Serialization> find(std::shared_ptr<const Layout> layout, const Entry& entry,
                                      const Rendering& rendering);
  // Valid until the next call.
  std::string_view bytes_of(Serialization& serialization);
  std::size_t held_bytes() const { return held_bytes_; }

 private:
  using Form = std::tuple<const Entry*, bool, bool, Encoding, std::string, std::string>;

  void release(Serialization& serialization);

  std::size_t max_bytes_;
  std::size_t held_bytes_ = 0;
  std::map<Form, std::weak_ptr<Serialization>> known_;
  // Those that have their bytes, with the least recently used first.
  std::list<Serialization*> held_;
};

}  // namespace keelson::proxy
