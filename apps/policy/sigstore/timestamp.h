#pragma once

#include <span>
#include <string_view>

#include "apps/policy/sigstore/chain.h"

// RFC 3161 timestamps. `der` is a TimeStampResp, or only the token in it.
namespace keelson::policy::sigstore {

// The time at which one of the authorities saw `message`.
Result<Timestamp> verify_timestamp(std::string_view der, std::string_view message,
                                   std::span<const Authority> authorities);

// The time that it states, which nothing has verified.
Result<Timestamp> claimed_time(std::string_view der);

}  // namespace keelson::policy::sigstore
