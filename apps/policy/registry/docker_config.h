#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/value/value.h"

#include "apps/policy/registry/names.h"

// Any thread. No error quotes a login.
namespace keelson::policy::registry {

// A plain value.
struct Login {
  std::string user;
  std::string password;
  // An OAuth refresh token, which the token service takes in place of a password.
  std::string identity_token;
  // A Bearer token, which the registry itself takes.
  std::string registry_token;

  bool operator==(const Login&) const = default;
};

// Docker's config.json, which a pull Secret holds too. A plain value.
class DockerConfig {
 public:
  static Result<DockerConfig> parse(std::string_view json);
  // A Secret of the type kubernetes.io/dockerconfigjson or kubernetes.io/dockercfg. The helpers
  // that it names are left out, since whoever writes a Secret must not choose a program to run.
  static Result<DockerConfig> of_secret(const Value& secret);

  // As the kubelet matches: each label of the host may have wildcards, the port is equal, and the
  // entry's path, if it has one, begins the repository's. The most specific entry wins.
  std::optional<Login> login_for(std::string_view registry, std::string_view path) const;
  // The NAME of the program docker-credential-NAME that knows this registry, or "".
  std::string helper_for(std::string_view registry) const;

 private:
  struct Entry {
    std::string registry;
    std::string path;
    Login login;
  };

  Result<> add_logins(const Value& auths);

  std::vector<Entry> entries_;
  Value helpers_;
  std::string default_helper_;
};

// What `docker-credential-NAME get` printed. It is nothing when the helper has no login.
Result<std::optional<Login>> parse_helper_output(std::string_view output);

}  // namespace keelson::policy::registry
