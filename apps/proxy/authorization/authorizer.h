#pragma once

#include <memory>
#include <string>
#include <vector>

#include "keelson/command/command.h"
#include "keelson/server/access.h"

namespace keelson::proxy::authorization {

// A plain value.
struct Options {
  std::vector<Flag> flags();

  // How the cluster's own chain of authorizers begins. With none, the server decides everything.
  std::vector<std::string> modes;
  Duration max_staleness = 5min;
};

// Allows what the cluster's Node and RBAC authorizers would. Neither of those ever denies, so what
// they allow is allowed whatever follows them in the chain. It refuses nothing: the rest is for
// the server to decide. Any thread; copies are the same authorizer.
class Authorizer {
 public:
  // This one allows nothing.
  Authorizer() = default;
  static Result<Authorizer> make(const Options& options);

  // Watches what the decisions rest on, until the task is dropped. It fails if the cluster turns
  // out to have no Node authorizer although the options say so.
  Task<Result<>> run(Client client) const;
  // Whether everything has been listed once.
  bool is_ready() const;
  // A LocalAuthorizer.
  std::optional<Decision> operator()(const UserInfo& user, const Attributes& asked) const;

 private:
  struct State;
  static Task<Result<>> follow(std::shared_ptr<const State> state, Client client);

  std::shared_ptr<const State> state_;
};

}  // namespace keelson::proxy::authorization
