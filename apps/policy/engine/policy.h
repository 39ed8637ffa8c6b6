#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

#include "apps/policy/engine/request.h"

// Compiled policies, whatever their kind. Immutable: any thread. evaluation.h runs them.
namespace keelson::policy {

class Evaluation;
struct Policy;

// The first four are in the order in which they run on a request. `verify_images` runs when all
// mutations are done, and pins the digests of images. `remove` runs on a schedule, and passes for
// the objects that should be deleted.
enum class RuleType : std::uint8_t {
  mutate,
  mutate_existing,
  validate,
  generate,
  verify_images,
  remove
};

// Requests that a rule may match, for webhook rules, watches and scans. Every name may hold
// wildcards. A rule names either the kind or the plural, and the other is "*".
struct Interest {
  std::string group = "*";
  std::string version = "*";
  std::string kind = "*";
  std::string plural = "*";
  std::string subresource;
  // Empty when the rule names no operations, and so matches any.
  std::vector<Operation> operations;

  bool covers(const Resource& resource, std::string_view its_subresource) const;
};

// What can be known of a rule without running it.
struct RuleTraits {
  // Empty for the kinds of policy that have no named rules.
  std::string name;
  // The name as the author wrote it, without autogen's prefix.
  std::string origin;
  RuleType type = RuleType::validate;
  // The rule as written, after autogen.
  Value source;
  std::vector<Interest> interests;

  // The rule depends on the requesting user, who is known only during admission.
  bool reads_requester = false;
  // Some validation failure may be enforced.
  bool may_enforce = false;
  // The writes of the controller itself do not trigger it.
  bool skips_background_requests = true;
  // generateExisting, or mutateExistingOnPolicyUpdate.
  bool covers_existing = false;
  bool synchronizes = false;
  bool orphans_on_policy_delete = false;
  // A rule about images is compiled twice: as `verify_images`, and as `validate` with this set.
  bool validates_images = false;
};

// The little that a cache of metadata knows of an object.
struct Candidate {
  const Resource& resource;
  std::string_view ns;
  std::string_view name;
  // nullptr when they are not known.
  const Value* labels = nullptr;
};

// One rule of a policy. Each kind of policy has its own subclasses.
class Rule {
 public:
  explicit Rule(RuleTraits traits) : traits_(std::move(traits)) {}
  virtual ~Rule() = default;

  const RuleTraits& traits() const { return traits_; }
  const std::string& name() const { return traits_.name; }
  RuleType type() const { return traits_.type; }

  // Reports its results to `evaluation`: none when it does not match.
  virtual void evaluate(Evaluation& evaluation) const = 0;
  // Whether its failure or error would refuse this request.
  virtual bool enforces(Evaluation& /*evaluation*/) const { return traits_.may_enforce; }
  // False only if no write of such an object can match.
  virtual bool may_match(const Candidate& /*candidate*/) const { return true; }

 private:
  RuleTraits traits_;
};

struct Policy {
  Value source;
  std::string kind;
  // Empty for a cluster-wide policy. A namespaced one matches, reads and writes only in this
  // namespace.
  std::string ns;
  std::string name;
  // The rules that autogen derived come last.
  std::vector<std::unique_ptr<const Rule>> rules;
  // Problems that do not stop the policy from running. Each begins with the path of its field.
  std::vector<Error> warnings;

  // It evaluates JSON documents of any shape, and no Kubernetes objects.
  bool takes_payloads = false;
  bool admission = true;
  bool background = true;
  // failurePolicy: Ignore.
  bool ignores_errors = false;
  // applyRules: One.
  bool stops_at_first_rule = false;
  bool emits_warnings = false;
  bool uses_server_side_apply = false;
  // Reports call the failures of an unscored policy warnings.
  bool scored = true;
  // 0 when the policy names none.
  std::int64_t webhook_timeout_seconds = 0;

  // "name" or "namespace/name".
  std::string key() const { return ns.empty() ? name : ns + "/" + name; }
  bool has(RuleType type) const;
  // Whether it is of any kind but ClusterPolicy and Policy.
  bool is_cel_kind() const { return kind != "ClusterPolicy" && kind != "Policy"; }
};

// A policy with the fields that every kind has in its metadata, and no rules yet.
Result<std::shared_ptr<Policy>> policy_of(const Value& document, bool namespaced);

// A PolicyException. Each family of policies has its own subclass, whose other conditions that
// family's rules test.
class Exception {
 public:
  // Requests outside of which an exception never applies. An empty field stands for any.
  struct Reach {
    // The name of a policy, without its namespace.
    std::string policy;
    std::string ns;
    // What the object's name begins with.
    std::string name_prefix;
  };

  explicit Exception(Value source) : source_(std::move(source)) {}
  virtual ~Exception() = default;

  const Value& source() const { return source_; }
  std::string_view name() const { return source_.at({"metadata", "name"}).as_string(); }
  // "name" or "namespace/name".
  std::string key() const;

  virtual bool names(const Policy& policy, const Rule& rule) const = 0;
  virtual std::vector<Reach> reach() const { return {Reach()}; }

 private:
  Value source_;
};

using Policies = std::vector<std::shared_ptr<const Policy>>;

// A list of exceptions, indexed by their reach, so that a request costs only those that may apply
// to it. A plain value.
class Exceptions {
 public:
  void push_back(std::shared_ptr<const Exception> exception);

  auto begin() const { return all_.begin(); }
  auto end() const { return all_.end(); }
  std::size_t size() const { return all_.size(); }
  bool empty() const { return all_.empty(); }

  // Those whose reach has this policy and request, in the order of the list.
  std::vector<const Exception*> reaching(const Policy& policy, const Request& request) const;

 private:
  template <class T>
  using ByText = std::map<std::string, T, std::less<>>;

  struct Names {
    void find(std::string_view name, std::vector<std::size_t>& found) const;

    std::set<std::size_t> prefix_lengths;
    // Indices into `all_`.
    ByText<std::vector<std::size_t>> by_prefix;
  };

  std::vector<std::shared_ptr<const Exception>> all_;
  // By policy, and then by namespace.
  ByText<ByText<Names>> index_;
};

// The reason of an error that names a feature which keelson does not have.
inline constexpr std::string_view kUnsupported = "Unsupported";
// The reason of an error in a CEL expression. Its code is a byte offset into that expression.
inline constexpr std::string_view kBadExpression = "BadExpression";

}  // namespace keelson::policy
