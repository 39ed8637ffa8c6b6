#pragma once

#include <string>
#include <vector>

#include "apps/policy/sigstore/attestor.h"
#include "apps/policy/sigstore/signature.h"

namespace keelson::policy::sigstore {

// A DSSE envelope around an in-toto statement, not yet verified.
struct Envelope {
  static Result<Envelope> read(const Value& json);

  // Reads the statement into `verified`, and requires `artifact` to be one of its subjects.
  Result<> read_statement(const Content& artifact, Verified& verified) const;

  std::string payload;
  // The payload with its type and their lengths, which is what gets signed.
  std::string message;
  std::vector<std::string> signatures;
};

}  // namespace keelson::policy::sigstore
