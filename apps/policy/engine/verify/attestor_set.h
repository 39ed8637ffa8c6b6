#pragma once

#include <functional>
#include <string>
#include <vector>

#include "apps/policy/engine/field.h"
#include "apps/policy/engine/images/query.h"
#include "apps/policy/engine/variables/template.h"

// The `attestors` of a ClusterPolicy's verifyImages and validate.manifests.
namespace keelson::policy {

// Refuses sets that could never hold, and entries that keelson cannot verify with.
Result<> check_attestor_sets(const Field& sets);

// Substitutes the variables in a part of a rule that has attestors. A variable that gives no text
// where a signer is named is an error, because an empty field would accept any signer.
Result<Value> render_attestors(const Template& compiled, const Value& written,
                               Variables& variables);

// One entry that is not itself a set.
struct AttestorEntry {
  // Such as ".attestors[0].entries[1].keys".
  std::string path;
  // Its `keys`, `certificates` or `keyless`.
  Value body;
  Attestor attestor;
};

// How many of a set's entries hold.
struct Tally {
  bool holds() const { return verified >= required; }
  // The problems, as one error. Its reason is kNotVerified if the set fails whatever the entries
  // that could not be checked would have said.
  Error error() const;

  std::size_t required = 0;
  std::size_t verified = 0;
  std::vector<Error> problems;
};

// Calls `check` for the entries of a set and of the sets in it, until enough of them hold. Each key
// in `publicKeys` is an entry. They all start from `common`.
Tally tally_attestors(const Value& set, const std::string& path, const Attestor& common,
                      const std::function<Result<>(const AttestorEntry&)>& check);

}  // namespace keelson::policy
