#include "keelson/api/key.h"

namespace keelson {

Key::Key(std::string_view ns, std::string_view name) {
  std::string joined;
  joined.reserve(ns.size() + name.size() + 1);
  joined_ = joined.append(ns).append("/").append(name);
}

}  // namespace keelson
