#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "apps/policy/engine/confined_cluster.h"
#include "apps/policy/engine/policy.h"
#include "apps/policy/engine/request.h"

namespace keelson::policy {

// Both are in configuration.h.
struct Configuration;
enum class Filtered : std::uint8_t;

enum class Status : std::uint8_t { pass, fail, warn, error, skip };

std::string_view status_name(Status status);
std::optional<Status> parse_status(std::string_view name);

// An object that a generate rule wants to exist, with the labels that mark it as the rule's.
struct Generated {
  Value object;
  // What it is a clone of, or null.
  Value source;
};

// A plain value, which points into its policy.
struct RuleResult {
  const Rule* rule = nullptr;
  Status status = Status::pass;
  std::string message;
  // A failure that refuses the request, and is not just audited.
  bool enforced = false;
  // For reports: the rule's reportProperties, and such as "exceptions" and "controls".
  Value properties;

  // After a pass, all the objects. After an error, those that could still be worked out.
  std::vector<Generated> generated;
  // Mutate-existing gives a result for each target: as it was read and, for a pass, as it should
  // be.
  Value target;
  Value patched_target;
  std::string target_subresource;
  // What a rule about images found of each; see images/outcomes.h.
  Value images;
};

// A plain value, which points to its policy.
struct PolicyResult {
  const Policy* policy = nullptr;
  // The request's object after the mutations.
  Value object;
  // A rule that does not match has none.
  std::vector<RuleResult> rules;
  // The cluster answered kNotLoaded: discard this, load what was asked for and evaluate again.
  bool incomplete = false;
  // Lines for people, when Environment::explain asks for them.
  std::vector<std::string> explanation;
  // How long evaluate() took.
  std::chrono::nanoseconds elapsed{};
};

// What an evaluation has beside its policy and request.
struct Environment {
  Cluster& cluster;
  std::optional<std::reference_wrapper<const Exceptions>> exceptions = {};
  // Only this rule, when it is set.
  const Rule* only_rule = nullptr;
  bool explain = false;
  // From a values file: variables for every rule, and further ones by the name of a rule.
  Value variables = {};
  Value rule_variables = {};
  // Kyverno's ConfigMap, for its default registry. Null gives docker.io.
  const Configuration* configuration = nullptr;
  // The rules that the resource filters keep from this request. By default there are none.
  Filtered filtered = {};
  // When it is set, only the rules that it accepts.
  std::function<bool(const Rule&)> selects_rule = {};
  // Where the two differ, Kyverno's behaviour is chosen over keelson's.
  bool kyverno_compat = false;
};

// Runs the policy's rules of one type in order, each mutation on the outcome of the one before.
// It does no I/O and changes nothing. Any thread.
PolicyResult evaluate(const Policy& policy, RuleType type, const Request& request,
                      const Environment& environment);

// How many variables and foreach elements one rule may work through for one request.
inline constexpr std::size_t kMaxRuleSteps = 1'000'000;
// Building a string or patching an object costs one step for each this many bytes.
inline constexpr std::size_t kBytesPerStep = 512;

// One call of evaluate(), as its rules see it. One thread.
class Evaluation {
 public:
  Evaluation(const Policy& policy, const Request& request, const Environment& environment);

  const Policy& policy() const { return *result_.policy; }
  const Rule& rule() const { return *rule_; }
  const Request& request() const { return request_; }
  const Environment& environment() const { return environment_; }
  ConfinedCluster& cluster() { return cluster_; }

  // The request's object with the mutations so far.
  const Value& object() const { return result_.object; }
  void set_object(Value object) { result_.object = std::move(object); }

  // Null for a cluster-scoped request, and when there is no such Namespace.
  const Result<Value>& namespace_object();
  // The exceptions that name the running rule, but for some that cannot apply to the request.
  std::vector<const Exception*> exceptions() const;
  // Whether the policy's own match conditions hold, once one of its rules has worked that out.
  std::optional<Result<bool>>& policy_matches() { return policy_matches_; }

  // Adds a result of the running rule, for it to fill in further.
  RuleResult& report(Status status, std::string message);
  // Fails once the rule has used kMaxRuleSteps.
  Result<> step(std::size_t count = 1);
  // Makes this error the rule's only result, whatever else it reports. It is for errors that a
  // policy must not be able to ignore, such as a limit that was exceeded.
  Error abandon(Error error);
  bool is_abandoned() const { return abandoned_.has_value(); }

  bool is_explaining() const { return environment_.explain; }
  template <class... Args>
  void explain(fmt::format_string<Args...> format, Args&&... args) {
    if (!is_explaining()) return;
    result_.explanation.push_back(fmt::format(format, std::forward<Args>(args)...));
  }

  PolicyResult run(RuleType type) &&;

 private:
  void run_rule(const Rule& rule);

  const Request& request_;
  const Environment& environment_;
  ConfinedCluster cluster_;
  PolicyResult result_;
  std::optional<Result<Value>> namespace_;
  std::optional<Result<bool>> policy_matches_;
  const Rule* rule_ = nullptr;
  std::size_t steps_ = 0;
  std::optional<Error> abandoned_;
};

}  // namespace keelson::policy
