#pragma once

#include <map>
#include <memory>
#include <string>

#include "apps/policy/engine/images/query.h"

namespace keelson::policy {

namespace registry {
class Images;
struct Options;
}  // namespace registry

// The registries, as `apply` and `test` reach them. Any thread; it is cheap to copy.
struct Registries {
  // Signatures are always verified. Only with `has_flag`, which is --registry, are Docker's logins
  // used and an image's metadata read.
  static Result<Registries> start(registry::Options options, bool has_flag, bool explains);

  // Null when no registry is read. The service's thread ends with the last copy.
  std::shared_ptr<const registry::Images> images;
  bool gives_metadata = false;
};

// Asks the registries, and remembers their answers. One thread, which must not be running a loop.
class ImageReader {
 public:
  explicit ImageReader(Registries registries) : registries_(std::move(registries)) {}

  // Waits for the answer, unless defer() has been called.
  Result<ImageAnswer> read(const ImageQuery& query);
  // From now on, a new question gets kNotLoaded, and is kept for fetch_deferred().
  void defer() { defers_ = true; }
  // Asks those side by side, and waits. Returns whether there were any.
  bool fetch_deferred();

 private:
  Registries registries_;
  bool defers_ = false;
  // Both are by the query's name.
  std::map<std::string, Result<Value>> answers_;
  std::map<std::string, std::shared_ptr<const ImageQuery>> deferred_;
};

}  // namespace keelson::policy
