#include "apps/proxy/fleet/members/options.h"

#include <algorithm>
#include <cctype>

#include "keelson/base/file.h"
#include "keelson/base/text.h"
#include "keelson/value/yaml.h"

namespace keelson::proxy::fleet {
namespace {

bool is_alphanumeric(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

bool suits_a_name(char letter) {
  return is_alphanumeric(letter) || std::string_view("._-").contains(letter);
}

Result<> add_contexts(const std::string& path, std::vector<MemberSpec>& member_specs) {
  KEELSON_TRY(const std::string text, read_file(path));
  KEELSON_TRY(const Value document, parse_yaml(text, path));
  if (document["contexts"].items().empty()) return fail("{} has no contexts", path);
  for (const Value& context : document["contexts"].items()) {
    // Cloud providers' context names hold ":" and "/", and a name must be one segment of a path.
    std::string name(context["name"].as_string());
    std::ranges::replace_if(name, [](char letter) { return !suits_a_name(letter); }, '-');
    member_specs.push_back({name, ClusterConfig::load(path, context["name"].as_string())});
  }
  return {};
}

}  // namespace

bool is_member_name(std::string_view text) {
  constexpr std::size_t kMaxNameBytes = 253;
  return !text.empty() && text.size() <= kMaxNameBytes && is_alphanumeric(text.front()) &&
         std::ranges::all_of(text, suits_a_name);
}

std::vector<Flag> FleetOptions::member_flags() {
  return {
      {"member", &members, "A member cluster, as NAME=KUBECONFIG"},
      {"member-contexts", &context_files, "A kubeconfig, each of whose contexts is a member"},
      {"members-from-karmada", &from_karmada,
       "Follow the home cluster's Cluster and ResourceRegistry objects"},
  };
}

std::vector<Flag> FleetOptions::flags() {
  std::vector<Flag> all = member_flags();
  const std::vector<Flag> treatment = {
      {.name = "member-cache",
       .target = &resources,
       .help = "The resources to cache and merge of the members that flags name, or * for all; "
               "else --cache",
       .split_at_commas = true},
      {.name = "member-system-names",
       .target = &system_names,
       .help = "The system: users and groups that count in members too; each may end in *",
       .split_at_commas = true},
      {"member-timeout", &timeout,
       "How long a request waits for a member; a fifth of it when old data will do"},
      {"member-outage-access", &outage_access,
       "How long after its last yes a silent member's cache may still be read; 0 for not at all"},
  };
  all.insert(all.end(), treatment.begin(), treatment.end());
  return all;
}

Result<std::vector<MemberSpec>> FleetOptions::member_specs() const {
  if (timeout <= 0s || timeout > 1h) return fail("--member-timeout must be between 0 and 1h");
  if (outage_access < 0s || outage_access > 720h) {
    return fail("--member-outage-access must be between 0 and 720h");
  }
  if (std::ranges::count(resources, "") > 0) return fail("--member-cache has an empty name");
  for (const std::string& name : resources) {
    if (name.contains('*') && (name != kAllResources || resources.size() > 1)) {
      return fail("--member-cache takes * only by itself");
    }
  }
  std::vector<MemberSpec> all;
  for (const std::string& member : members) {
    const std::size_t sign = member.find('=');
    if (sign == std::string::npos || sign + 1 == member.size()) {
      return fail("--member {} is not NAME=KUBECONFIG", quote(member));
    }
    all.push_back({member.substr(0, sign), ClusterConfig::load(member.substr(sign + 1))});
  }
  for (const std::string& path : context_files) KEELSON_CHECK(add_contexts(path, all));
  std::set<std::string> names;
  for (MemberSpec& each : all) {
    if (!is_member_name(each.name)) {
      return fail(R"(the member name {} must be letters and digits, with ".", "_" or "-" inside)",
                  quote(each.name));
    }
    if (!names.insert(each.name).second) return fail("two members are named {}", each.name);
    each.resources = resources;
  }
  return all;
}

}  // namespace keelson::proxy::fleet
