#include "src/controller/describe.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson {
namespace {

constexpr std::string_view kHidden = "(hidden)";

// Tools such as kubectl, kapp and OpenShift copy a Secret's values into its annotations.
bool may_hold_a_value(const Member& annotation) {
  const std::string_view text = annotation.value.as_string();
  return text.contains('{') || text.size() > 100 || annotation.name().ends_with(".value");
}

Value hide(const Value& secret, Value::Path path, bool (*is_sensitive)(const Member&)) {
  const Value& found = secret.at(path);
  if (found.is_null()) return secret;
  if (!found.is_map()) return secret.with(path, kHidden);
  std::vector<Member> shown(found.members().begin(), found.members().end());
  for (Member& member : shown) {
    if (!member.value.is_null() && is_sensitive(member)) member.value = kHidden;
  }
  return secret.with(path, Value::map(std::move(shown)));
}

// Policies and other kinds may carry a Secret as a template, so this looks at every depth.
Value hide_secrets(const Value& value, bool is_secret) {
  if (is_secret || value["kind"].as_string() == "Secret") {
    // A JSON patch is a list, and any of its items may hold a value.
    if (!value.is_map()) return kHidden;
    const auto always = [](const Member& /*member*/) { return true; };
    return hide(hide(hide(value, {"data"}, always), {"stringData"}, always),
                {"metadata", "annotations"}, may_hold_a_value);
  }
  if (value.is_array()) {
    std::vector<Value> items;
    for (const Value& item : value.items()) items.push_back(hide_secrets(item, false));
    return Value::array(std::move(items));
  }
  if (!value.is_map()) return value;
  std::vector<Member> members;
  for (const auto& [key, inner] : value.members())
    members.push_back({key, hide_secrets(inner, false)});
  return Value::map(std::move(members));
}

}  // namespace

std::string_view controller::name_of(Write::Verb verb) {
  switch (verb) {
    case Write::Verb::create:
      return "create";
    case Write::Verb::update:
      return "update";
    case Write::Verb::apply:
      return "apply";
    case Write::Verb::replace:
      return "replace";
    case Write::Verb::post:
      return "post";
    case Write::Verb::put:
      return "put";
    case Write::Verb::remove_all:
      return "deletecollection";
    case Write::Verb::remove:
      break;
  }
  return "delete";
}

std::string controller::name_of(const Object& object) {
  std::string name(object.key().text());
  if (object.name().empty()) name.append(object.metadata()["generateName"].as_string()).append("*");
  const bool plain = std::ranges::all_of(name, [](char c) { return c > ' ' && c < '\x7f'; });
  return fmt::format("{} {}", object.kind(), plain ? name : quote(name));
}

std::string Write::describe() const {
  std::string line = fmt::format("{} {}", controller::name_of(verb), controller::name_of(object));
  if (collection) {
    for (const std::string& selector : {collection->labels.text(), collection->fields.text()}) {
      if (!selector.empty()) line.append(" ").append(quote(selector));
    }
  }
  if (verb == Verb::remove || verb == Verb::remove_all) {
    if (!propagation.empty() && propagation != "Background")
      line.append(" cascade=").append(propagation);
    if (grace_period) line.append(" grace-period=").append(format_duration(*grace_period));
    return line;
  }
  if (!subresource.empty()) line.append(" ").append(subresource);
  const Value& body = verb == Verb::create || verb == Verb::apply ? object.value() : patch;
  append_json(line.append(" "), hide_secrets(body, object.kind() == "Secret"));
  return line;
}

std::string LiveRead::describe() const {
  if (expect == Expect::served) return "check that the served resources are unchanged";
  if (expect == Expect::none && !object.name().empty())
    return fmt::format("check that no {} {}", controller::name_of(object), what);
  if (expect == Expect::none || expect == Expect::none_listed) {
    return fmt::format("check that no {}{}{} {}", object.kind(), object.ns().empty() ? "" : " in ",
                       object.ns(), what);
  }
  std::string line = "check that " + controller::name_of(object);
  if (expect == Expect::present) return line + " exists";
  if (expect == Expect::unchanged) return line + " is unchanged";
  if (!object.uid().empty()) line.append(" with the uid ").append(quote(object.uid()));
  return line + " does not exist";
}

}  // namespace keelson
