#pragma once

#include <optional>
#include <string>
#include <vector>

#include "apps/policy/engine/images/query.h"
#include "apps/policy/sigstore/attestor.h"

namespace keelson::policy::registry {

// What became of the signatures that were found. Each `name` says where one is. A plain value.
struct Tally {
  // It counts if it is verified, and has the annotations that the attestor asks for.
  void add(std::string_view name, Result<sigstore::Verified> outcome, const Attestor& attestor);
  // It could not be read, so nobody can tell whether it would count.
  void add_trouble(std::string_view name, const Error& error);
  void note(std::string_view name, std::string_view text);
  void append(Tally other);

  // Why nothing counts, in Kyverno's words.
  std::string failure(const ImageQuery& query) const;

  std::vector<sigstore::Verified> counted;
  std::vector<Error> rejections;
  // The first.
  std::optional<Error> trouble;
  std::vector<Value> notes;
};

}  // namespace keelson::policy::registry
