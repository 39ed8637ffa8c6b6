#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "keelson/http/message.h"

namespace keelson::proxy {

// The compressed replies to one resource's last few lists, for as long as nothing changes. Every
// kubelet and kube-proxy lists the same Services, and compressing them is most of that list's cost.
// One loop.
class ReplyCache {
 public:
  using OneLoop = void;

  static constexpr std::size_t kMaxReplyBytes = 1U << 20U;
  // Those that are forgotten but still being sent count too.
  static constexpr long kMaxReplies = 8;

  std::optional<http::Response> find(const std::string& request) const;
  // Gives the same reply. If that is compressed and is read to its end, find() then has it.
  http::Response record(std::string request, http::Response reply);
  void clear() { replies_.clear(); }

 private:
  struct Reply;
  class Recorder;
  class Player;

  std::map<std::string, std::shared_ptr<Reply>> replies_;
  std::shared_ptr<const bool> count_ = std::make_shared<const bool>();
};

}  // namespace keelson::proxy
