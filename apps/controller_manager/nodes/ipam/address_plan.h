#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "apps/controller_manager/nodes/address_range.h"
#include "apps/controller_manager/nodes/settings.h"

namespace keelson::controller_manager::nodes {

// One IP family's range for Pods, cut into equal blocks for Nodes. A plain value.
class BlockPool {
 public:
  // There must be no more than 2^32 blocks.
  BlockPool(AddressRange whole, int block_length) : whole_(whole), block_length_(block_length) {}

  const AddressRange& whole() const { return whole_; }
  std::uint64_t blocks() const { return block_of(whole_.last()) + 1; }
  std::uint64_t taken_blocks() const;
  // Takes every block that the range touches, and gives whether there is one.
  bool occupy(const AddressRange& range);
  // Takes the first free block from the cursor on, going round at the end, and moves the cursor
  // past it. A block that has just been freed is therefore the last to be used again.
  std::optional<AddressRange> allocate(std::uint64_t& cursor);

 private:
  std::uint64_t block_of(Address address) const;
  std::uint64_t first_free_from(std::uint64_t block) const;

  AddressRange whole_;
  int block_length_;
  // The first and last blocks of runs that are taken. No two of them touch.
  std::map<std::uint64_t, std::uint64_t> taken_;
};

// What the flags leave for Nodes. A plain value.
struct AddressPlan {
  // It fails, naming the flag, on a wrong value.
  static Result<AddressPlan> of(const NodeSettings& settings);

  // In the order of --cluster-cidr, with the Services' ranges taken.
  std::vector<BlockPool> pools;
};

}  // namespace keelson::controller_manager::nodes
