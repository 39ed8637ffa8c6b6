#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

namespace keelson::detail {

// Reads the fields of one mapping of a kubeconfig. A missing field reads as empty, and so does one
// of the wrong type, which finish() then reports. No error quotes a value. One owner.
class KubeconfigFields {
 public:
  explicit KubeconfigFields(Value fields);

  std::string text(std::string_view name);
  // From base64.
  std::string bytes(std::string_view name);
  bool flag(std::string_view name);
  std::vector<std::string> texts(std::string_view name);
  Value list(std::string_view name) { return field(name, Value::Kind::array, "a list"); }
  Value mapping(std::string_view name) { return field(name, Value::Kind::map, "a mapping"); }

  void require(bool holds, std::string_view otherwise);
  // The first problem. Fields that nobody asked for get a warning, since kubectl allows them.
  Result<> finish() const;

 private:
  Value field(std::string_view name, Value::Kind kind, std::string_view kind_name);

  Value fields_;
  Value unread_;
  Result<> outcome_;
};

}  // namespace keelson::detail
