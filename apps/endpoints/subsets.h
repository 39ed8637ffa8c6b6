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

  // Of addresses in the same order.
  friend bool operator==(const Subset& left, const Subset& right);
};

// These two give subsets in the order of their ports, and addresses in that of their IP and UID, so
// that what is equal as sets compares equal.
std::vector<Subset> read_subsets(const Value& subsets);
// Regroups so that each port is in one subset, with the ports that have just the same addresses.
// An address that is both ready and not is not. With `by_origin`, a port with an appProtocol stays
// apart from its like in another subset, as it does in kube-controller-manager's mirroring.
std::vector<Subset> repack(const std::vector<Subset>& subsets, bool by_origin = false);

Value write_subsets(const std::vector<Subset>& subsets);

// Cuts `subsets` down to `capacity` addresses, shared in proportion among them. It keeps ready ones
// before others, and then those in `published`. False when all fit.
bool truncate(std::vector<Subset>& subsets, const std::vector<Subset>& published,
              std::size_t capacity);

}  // namespace keelson::endpoints
