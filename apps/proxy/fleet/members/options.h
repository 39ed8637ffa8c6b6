#pragma once

#include <string>
#include <vector>

#include "keelson/command/command.h"

#include "apps/proxy/fleet/members/member_list.h"

namespace keelson::proxy::fleet {

// Who the members are, and how they are treated. A plain value.
struct FleetOptions {
  std::vector<Flag> flags();
  // The subset of flags() that says who the members are.
  std::vector<Flag> member_flags();
  bool is_on() const { return from_karmada || !members.empty() || !context_files.empty(); }
  // The members that flags name. One with an unusable kubeconfig holds its error.
  Result<std::vector<MemberSpec>> member_specs() const;

  // Each as NAME=KUBECONFIG.
  std::vector<std::string> members;
  std::vector<std::string> context_files;
  bool from_karmada = false;
  std::vector<std::string> resources;
  std::vector<std::string> system_names;
  Duration timeout = 15s;
  Duration outage_access = 15min;
};

// Letters, digits, ".", "_" and "-", beginning with a letter or a digit.
bool is_member_name(std::string_view text);

}  // namespace keelson::proxy::fleet
