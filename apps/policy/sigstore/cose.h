#pragma once

#include <string>
#include <string_view>

#include "keelson/base/result.h"
#include "keelson/value/value.h"

// As much of CBOR as a COSE signature needs.
namespace keelson::policy::sigstore {

// Integers, strings of bytes or text, booleans, null, and arrays and maps of a stated length. Tags
// are dropped, and the integer key N becomes "#N".
Result<Value> parse_cbor(std::string_view bytes);

// What the key of a COSE_Sign1 signs (RFC 9052, section 4.4).
std::string cose_signed_bytes(std::string_view protected_headers, std::string_view payload);

}  // namespace keelson::policy::sigstore
