#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "keelson/testing/folder.h"
#include "keelson/testing/process.h"
#include "keelson/value/value.h"

namespace keelson::deploy {

// Stands in for a kubelet. It runs the container of a Deployment in the namespace "keelson" as
// the cluster describes it: in the image's root, with its volumes and its account's token.
class Pod {
 public:
  // Fails where the image cannot be made or entered.
  static Result<> check_machine();

  explicit Pod(const std::string& deployment);

  // Of a port of the container, by name.
  std::uint16_t port(std::string_view name) const;
  // `probe` is "readinessProbe" or "livenessProbe".
  bool passes(std::string_view probe) const;
  std::string metrics() const;
  testing::Process& process() { return *process_; }

 private:
  void mount_account(const std::string& name) const;
  void mount_volume(const Value& volume) const;

  testing::TemporaryFolder root_;
  Value container_;
  std::optional<testing::Process> process_;
};

}  // namespace keelson::deploy
