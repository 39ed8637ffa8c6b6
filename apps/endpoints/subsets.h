#pragma once

#include <cstddef>
#include <vector>

#include "apps/endpoints/port.h"

// The subsets of an Endpoints object.
namespace keelson::endpoints {

// Every address serves every port.
struct Subset {
  Ports ports;
  std::vector<Value> ready;
  std::vector<Value> not_ready;

  // The addresses must be in the same order to compare equal.
  friend bool operator==(const Subset& left, const Subset& right);
};

// These two give subsets in the order of their ports, and addresses in that of their IP and UID, so
// that what is equal as sets compares equal.
std::vector<Subset> read_subsets(const Value& subsets);
// Regroups so that each port is in one subset, with the other ports that have exactly the same
// addresses. An address that is listed as both ready and not ready counts as not ready. With
// `by_origin`, a port with an appProtocol is not merged with the same port of another subset, as in
// kube-controller-manager's mirroring.
std::vector<Subset> repack(const std::vector<Subset>& subsets, bool by_origin = false);

Value write_subsets(const std::vector<Subset>& subsets);

// Cuts `subsets` down to `capacity` addresses, shared in proportion among them. It prefers ready
// addresses, and then those in `published`. Returns false when nothing had to be cut.
bool truncate(std::vector<Subset>& subsets, const std::vector<Subset>& published,
              std::size_t capacity);

}  // namespace keelson::endpoints
