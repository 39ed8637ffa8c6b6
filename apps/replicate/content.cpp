#include "apps/replicate/content.h"

#include <algorithm>
#include <array>

namespace keelson::replicate {
namespace {

// A key that the API server demands of a Secret's type, and the least value that it accepts.
struct RequiredKey {
  std::string_view type;
  std::string_view key;
  std::string_view placeholder;
  // Another key that satisfies the API server instead.
  std::string_view alternative;
};

constexpr std::array<RequiredKey, 6> kRequiredKeys = {{
    {"kubernetes.io/tls", "tls.crt", ""},
    {"kubernetes.io/tls", "tls.key", ""},
    {"kubernetes.io/dockerconfigjson", ".dockerconfigjson", "e30="},
    {"kubernetes.io/dockercfg", ".dockercfg", "e30="},
    {"kubernetes.io/basic-auth", "username", "", "password"},
    {"kubernetes.io/ssh-auth", "ssh-privatekey", "Cg=="},
}};

bool is_a(const Object& object, const Resource& resource) {
  return object.kind() == resource.kind && object.api_version() == resource.api_version();
}

std::string_view secret_type(const Object& object) {
  return is_a(object, resources::secrets()) ? object["type"].as_string() : std::string_view();
}

Value with_placeholders(Value content, std::string_view type) {
  for (const RequiredKey& required : kRequiredKeys) {
    if (required.type == type && !content.contains(required.key) &&
        !content.contains(required.alternative)) {
      content = content.with(required.key, required.placeholder);
    }
  }
  return content;
}

// A ConfigMap's `data` and `binaryData` cannot have the same key, so they are merged into one map.
// A binary value is marked by wrapping it in an array.
Value keys_of(const Object& object) {
  if (object["data"].is_map() && object["binaryData"].size() == 0) return object["data"];
  std::vector<Member> keys(object["data"].members().begin(), object["data"].members().end());
  for (const Member& key : object["binaryData"].members()) {
    keys.push_back({key.key, Value::array({key.value})});
  }
  return Value::map(std::move(keys));
}

Object with_keys(const Object& target, const Value& keys) {
  std::vector<Member> text;
  std::vector<Member> binary;
  for (const Member& key : keys.members()) {
    if (key.value.is_array()) {
      binary.push_back({key.key, key.value[0U]});
    } else {
      text.push_back(key);
    }
  }
  Value document = target.value().without("data").without("binaryData");
  if (!text.empty()) document = document.with("data", Value::map(std::move(text)));
  if (!binary.empty()) document = document.with("binaryData", Value::map(std::move(binary)));
  return Object(std::move(document));
}

bool is_content(const Object& object, const Member& field) {
  const std::string_view name = field.name();
  if (field.value.is_null() || name == "apiVersion" || name == "kind" || name == "metadata") {
    return false;
  }
  // A ServiceAccount's `secrets` are not copied, since they name tokens in its own namespace.
  return name != "status" && (name != "secrets" || !is_a(object, resources::service_accounts()));
}

template <class Predicate>
std::vector<Member> members_where(const Value& map, Predicate predicate) {
  std::vector<Member> members;
  std::ranges::copy_if(map.members(), std::back_inserter(members), predicate);
  return members;
}

}  // namespace

bool has_keys(const Object& object) {
  return is_a(object, resources::secrets()) || is_a(object, resources::config_maps());
}

bool is_token(const Object& object) {
  return secret_type(object) == "kubernetes.io/service-account-token";
}

bool is_default_account(const Object& object) {
  return object.name() == "default" && is_a(object, resources::service_accounts());
}

Value content_of(const Object& source, Mode mode) {
  Value content = content_held(source);
  if (mode == Mode::push || has_keys(source)) return content;
  const Names fields = fields_of_peer(source, mode);
  if (fields.empty()) return content;
  return Value::map(members_where(
      content, [&](const Member& field) { return std::ranges::count(fields, field.name()) > 0; }));
}

Value content_held(const Object& target, const Value& wanted) {
  if (!has_keys(target)) {
    return Value::map(members_where(
        target.value(), [&](const Member& field) { return is_content(target, field); }));
  }
  Value keys = keys_of(target);
  const std::string_view type = secret_type(target);
  for (const RequiredKey& required : kRequiredKeys) {
    if (required.type == type && wanted.contains(required.key) &&
        keys[required.key] == Value(required.placeholder)) {
      keys = keys.without(required.key);
    }
  }
  return keys;
}

Object with_content(const Object& target, const Value& content) {
  if (has_keys(target)) return with_keys(target, with_placeholders(content, secret_type(target)));
  const bool is_binding = is_a(target, resources::role_bindings());
  std::vector<Member> fields = members_where(target.value(), [&](const Member& field) {
    return !is_content(target, field) || (is_binding && field.name() == "roleRef");
  });
  fields.insert(fields.end(), content.members().begin(), content.members().end());
  return Object(Value::map(std::move(fields)));
}

Names fields_of_peer(const Object& target, Mode mode) {
  if (is_a(target, resources::roles())) return {"rules"};
  if (is_a(target, resources::service_accounts())) return {"imagePullSecrets"};
  if (!is_a(target, resources::role_bindings())) return {};
  return mode == Mode::push ? Names{"roleRef", "subjects"} : Names{"subjects"};
}

Value type_of_replica(const Object& source, const Value& content) {
  const std::string_view type = secret_type(source);
  if (type.empty()) return {};
  const bool fits = !is_token(source) && with_placeholders(content, type).size() == content.size();
  return fits ? source["type"] : Value("Opaque");
}

std::string_view unchangeable_difference(const Object& current, const Object& desired) {
  if (secret_type(current) != secret_type(desired)) return "type";
  if (is_a(current, resources::role_bindings()) && current["roleRef"] != desired["roleRef"]) {
    return "roleRef";
  }
  const bool is_immutable = has_keys(current) && current["immutable"].as_bool();
  return is_immutable && keys_of(current) != keys_of(desired) ? "data" : "";
}

}  // namespace keelson::replicate
