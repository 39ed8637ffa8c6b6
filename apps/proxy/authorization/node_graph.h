#pragma once

#include "keelson/server/request.h"

#include "apps/proxy/authorization/source.h"

namespace keelson::proxy::authorization {

// Which objects each Node is related to: its Pods and what they use, the volumes of their claims
// with those volumes' Secrets, and its VolumeAttachments and ResourceSlices. Any thread.
class NodeGraph {
 public:
  NodeGraph();

  std::vector<const Source*> sources() const;
  // Whether the one object that `asked` names is related to the Node.
  bool relates(std::string_view node, const Attributes& asked) const;

 private:
  bool is_behind_claim(const Snapshot& pods, std::string_view node, const Attributes& asked) const;

  Source pods_;
  Source volumes_;
  Source attachments_;
  Source slices_;
};

}  // namespace keelson::proxy::authorization
