#include "src/client/kubeconfig_fields.h"

#include "keelson/base/log.h"
#include "keelson/base/text.h"

namespace keelson::detail {

KubeconfigFields::KubeconfigFields(Value fields) : fields_(std::move(fields)), unread_(fields_) {
  require(fields_.is_map() || fields_.is_null(), "it must be a mapping");
}

Value KubeconfigFields::field(std::string_view name, Value::Kind kind, std::string_view kind_name) {
  if (unread_.contains(name)) unread_ = unread_.without(name);
  const Value& found = fields_[name];
  if (found.is_null() || found.kind() == kind) return found;
  require(false, fmt::format("{} must be {}", name, kind_name));
  return {};
}

std::string KubeconfigFields::text(std::string_view name) {
  return std::string(field(name, Value::Kind::string, "a string").as_string());
}

std::string KubeconfigFields::bytes(std::string_view name) {
  Result<std::string> decoded = decode_base64(trim(text(name)));
  require(decoded.has_value(), fmt::format("{} is not base64", name));
  return std::move(decoded).value_or(std::string());
}

bool KubeconfigFields::flag(std::string_view name) {
  return field(name, Value::Kind::boolean, "true or false").as_bool();
}

std::vector<std::string> KubeconfigFields::texts(std::string_view name) {
  std::vector<std::string> found;
  const Value items = list(name);
  for (const Value& item : items.items()) {
    require(item.is_string(), fmt::format("{} must hold only strings", name));
    found.emplace_back(item.as_string());
  }
  return found;
}

void KubeconfigFields::require(bool holds, std::string_view otherwise) {
  if (!holds && outcome_) outcome_ = Error(std::string(otherwise));
}

Result<> KubeconfigFields::finish() const {
  for (const Member& member : unread_.members()) {
    // When the space in "token: value" is forgotten, the secret becomes a part of the field's name.
    // So only the start of the name is logged.
    const std::string_view name = member.name().substr(0, member.name().find_first_of(":= "));
    log::warning("the kubeconfig has an unknown field", {{"field", name}});
  }
  return outcome_;
}

}  // namespace keelson::detail
