#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "keelson/http/message.h"
#include "keelson/http/url.h"
#include "keelson/value/value.h"

namespace keelson {

// An authenticated user. A plain value.
struct UserInfo {
  // The API's form: {username, uid, groups, extra}.
  static UserInfo from_value(const Value& user);
  Value to_value() const;
  bool is_in(std::string_view group) const;

  std::string name;
  std::string uid;
  std::vector<std::string> groups;
  // A map of arrays of strings, or null.
  Value extra;
};

// What is asked, as kube-apiserver reads it from a method and a URL. Parse it once, and both
// authorize and serve from it. A plain value.
struct Attributes {
  // Refuses a path with a "." or ".." segment, or with an empty one among those that name an
  // object, since another server might read it otherwise.
  static Result<Attributes> parse(std::string_view method, std::string_view target);

  // Watches, logs and tunnels, which have no timeout and do not count as in flight.
  bool is_long_running() const;
  bool is_read() const { return verb == "get" || verb == "list" || verb == "watch"; }
  // The "labelSelector" or "fieldSelector" that authorizers see, or "". Some decide by it, such as
  // the Node authorizer.
  std::string_view selector(std::string_view parameter) const;

  http::Target target;
  // "get", "list", "watch", "create", "update", "patch", "delete" or "deletecollection". For what
  // is not a resource, the method in lower case.
  std::string verb;
  bool is_resource = false;
  std::string group;
  std::string version;
  // For a request about a Namespace, this is that Namespace's name.
  std::string ns;
  std::string resource;
  std::string subresource;
  // A list or a watch has a name too, when its field selector asks for one.
  std::string name;
  bool is_name_in_path = false;
  // As in the old form /api/v1/watch/pods.
  bool is_verb_in_path = false;
};

// A refusal in the API server's form: a Status with this code, as JSON.
http::Response status_reply(int code, std::string_view reason, std::string_view message,
                            const Value& details = {});

}  // namespace keelson
