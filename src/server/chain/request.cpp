#include "keelson/server/request.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/api/selector.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson {
namespace {

std::string_view resource_verb(std::string_view method) {
  if (method == "GET" || method == "HEAD") return "get";
  if (method == "POST") return "create";
  if (method == "PUT") return "update";
  if (method == "PATCH") return "patch";
  return method == "DELETE" ? "delete" : "";
}

// The API server reads every value of `watch` but "0" and "false" as true, even an empty one.
bool asks_to_watch(const http::Target& target) {
  for (const auto& [name, value] : target.parameters) {
    if (name == "watch") return value != "0" && !equal_ignoring_case(value, "false");
  }
  return false;
}

std::string name_selected_by(std::string_view text) {
  const Result<FieldSelector> selector = FieldSelector::parse(text);
  if (!selector) return {};
  for (const auto& requirement : selector->requirements()) {
    if (requirement.field != "metadata.name" || !requirement.equal) continue;
    return is_path_segment(requirement.value) ? requirement.value : std::string();
  }
  return {};
}

// `parts` follow the group and version.
Result<> read_resource(std::span<const std::string_view> parts, Attributes& asked) {
  if (parts[0] == "watch" || parts[0] == "proxy") {
    asked.verb = parts[0];
    asked.is_verb_in_path = true;
    parts = parts.subspan(1);
    if (parts.empty()) return fail("the path names no resource");
  }
  if (parts[0] == "namespaces" && parts.size() > 1) {
    asked.ns = parts[1];
    if (asked.ns.empty()) return fail("the path has an empty namespace");
    if (parts.size() > 2 && parts[2] != "status" && parts[2] != "finalize")
      parts = parts.subspan(2);
  }
  if (std::ranges::count(parts.first(std::min<std::size_t>(parts.size(), 3)), "") > 0) {
    return fail("the path has an empty segment");
  }
  asked.resource = parts[0];
  asked.is_name_in_path = parts.size() > 1;
  if (asked.is_name_in_path) asked.name = parts[1];
  if (parts.size() > 2 && asked.verb != "proxy") asked.subresource = parts[2];
  if (asked.is_name_in_path) return {};

  if (asked.verb == "delete") asked.verb = "deletecollection";
  if (asked.verb == "get") {
    asked.verb = asks_to_watch(asked.target) ? "watch" : "list";
    asked.name = name_selected_by(asked.target.parameter("fieldSelector"));
  }
  return {};
}

}  // namespace

UserInfo UserInfo::from_value(const Value& user) {
  UserInfo info{.name = std::string(user["username"].as_string()),
                .uid = std::string(user["uid"].as_string()),
                .extra = user["extra"]};
  for (const Value& group : user["groups"].items()) info.groups.emplace_back(group.as_string());
  return info;
}

Value UserInfo::to_value() const {
  std::vector<Member> members;
  if (!name.empty()) members.push_back({"username", name});
  if (!uid.empty()) members.push_back({"uid", uid});
  if (!groups.empty()) {
    members.push_back({"groups", Value::array(std::vector<Value>(groups.begin(), groups.end()))});
  }
  if (extra.size() > 0) members.push_back({"extra", extra});
  return Value::map(std::move(members));
}

bool UserInfo::is_in(std::string_view group) const {
  return std::ranges::find(groups, group) != groups.end();
}

Result<Attributes> Attributes::parse(std::string_view method, std::string_view target) {
  Attributes asked;
  KEELSON_TRY(asked.target, http::Target::parse(target));
  std::string_view path = std::string_view(asked.target.path).substr(1);
  while (path.ends_with('/')) path.remove_suffix(1);
  const std::vector<std::string_view> parts = split(path, '/');
  if (std::ranges::count(parts, ".") + std::ranges::count(parts, "..") > 0) {
    return fail(R"(the path has a "." or ".." segment)");
  }
  const std::size_t start = parts[0] == "apis" ? 3 : 2;
  asked.is_resource = (parts[0] == "api" || parts[0] == "apis") && parts.size() > start;
  if (path.starts_with('/') ||
      (asked.is_resource && (parts[1].empty() || parts[start - 1].empty()))) {
    return fail("the path has an empty segment");
  }
  if (!asked.is_resource) {
    asked.verb = to_lower(method);
    return asked;
  }
  asked.verb = resource_verb(method);
  if (start == 3) asked.group = parts[1];
  asked.version = parts[start - 1];
  KEELSON_CHECK(read_resource(std::span(parts).subspan(start), asked));
  return asked;
}

bool Attributes::is_long_running() const {
  if (!is_resource) return target.path.starts_with("/debug/pprof/");
  return verb == "watch" || verb == "proxy" || subresource == "attach" || subresource == "exec" ||
         subresource == "proxy" || subresource == "log" || subresource == "portforward";
}

std::string_view Attributes::selector(std::string_view parameter) const {
  // A constrained impersonation's verb, such as "impersonate-on:user-info:list", ends in the
  // request's own.
  const std::string_view own = std::string_view(verb).substr(verb.rfind(':') + 1);
  const bool selects = own == "list" || own == "watch" || own == "deletecollection";
  return selects && !is_name_in_path && !is_verb_in_path ? target.parameter(parameter)
                                                         : std::string_view();
}

http::Response status_reply(int code, std::string_view reason, std::string_view message,
                            const Value& details) {
  Value status = Value::map({{"kind", "Status"},
                             {"apiVersion", "v1"},
                             {"metadata", Value::map()},
                             {"status", "Failure"},
                             {"message", message},
                             {"code", code}});
  if (!reason.empty()) status = status.with("reason", reason);
  if (!details.is_null()) status = status.with("details", details);
  http::Response reply{.status = code,
                       .headers = {{"content-type", "application/json"}},
                       .body = to_json(status) + "\n"};
  if (const std::int64_t seconds = details["retryAfterSeconds"].as_integer(); seconds > 0) {
    reply.headers.add("retry-after", std::to_string(seconds));
  }
  return reply;
}

}  // namespace keelson
