#pragma once

#include <optional>
#include <string>

#include "keelson/api/object.h"
#include "keelson/client/api_resources.h"

#include "apps/policy/engine/policy.h"

// Turns a policy into a ValidatingAdmissionPolicy or a MutatingAdmissionPolicy, which the API
// server runs itself. There is no I/O. Any thread.
namespace keelson::policy::serve {

// What a translation goes by beside its policy. The referents must outlive it.
struct TranslationInput {
  const ApiResources& api;
  const Exceptions& exceptions;
  // Make what Kyverno makes, even where that would refuse a request which the policy allows.
  bool as_kyverno = false;
};

// A plain value.
struct Translation {
  // Why there is none, in the words of the policy's status. The other fields are then empty.
  std::string refusal;
  Value spec;
  Value binding_spec;
  // It judges every request that the policy does, so the webhook can leave the policy out.
  bool is_complete = true;
  // When the first of the exceptions that it holds expires.
  std::optional<Timestamp> expiry;
};

// The attachment of a policy's object in a PolicySet. A plain value.
struct Handover {
  bool is_done = false;
};
// Whether an admission policy is in force in its place, so that reviews leave it out.
inline bool is_handed_over(const Object& policy) {
  const auto* handover = policy.attachment<Handover>();
  return handover != nullptr && handover->is_done;
}

// Whether the policy itself asks for an admission policy.
bool asks_for_admission_policy(const Value& policy);
// Whether the policy's status says that one is in force.
bool has_admission_policy(const Value& policy);
// "ValidatingAdmissionPolicy" or "MutatingAdmissionPolicy". Empty for other kinds of policy.
std::string_view admission_kind_of(std::string_view policy_kind);
// The admission policy's name. Its binding's has "-binding" added.
std::string admission_name_of(const Value& policy);

Translation translate(const Policy& policy, const TranslationInput& input);
// Whether the webhook leaves the policy to the API server, given that its translation is in force.
bool can_hand_over(const Policy& policy, const TranslationInput& input);

}  // namespace keelson::policy::serve
