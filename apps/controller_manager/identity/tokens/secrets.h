#pragma once

#include <optional>
#include <string>

#include "keelson/controller/view.h"

// How the controllers of tokens read Secrets. The garbage collector widens their watch to every
// Secret, so it is of metadata only. That shows which Secrets may be tokens, and only those are
// fetched. A reconciler must then check the type.
namespace keelson::controller_manager::identity {

inline constexpr std::string_view kAccountTokenType = "kubernetes.io/service-account-token";
inline constexpr std::string_view kAccountName = "kubernetes.io/service-account.name";
inline constexpr std::string_view kAccountUid = "kubernetes.io/service-account.uid";

// Of Secrets and of ServiceAccounts.
std::vector<CacheOptions> account_token_caches();
// The API server requires this of every Secret of the type kAccountTokenType.
bool names_an_account(const Object& secret);
// The account of that name, unless the Secret names another UID.
std::optional<Object> account_of(const Object& secret, const View& view);
bool lists_secret(const Object& account, std::string_view name);

// One ConfigMap, which is to be read with View::whole().
CacheOptions config_map_cache(const Key& key);

// Empty when it is missing.
std::string data_of(const Object& secret, std::string_view key);
// A time in RFC 3339. One that is too late for a Timestamp, as in the year 9999, is brought
// forward.
std::optional<Timestamp> any_time_in(std::string text);

}  // namespace keelson::controller_manager::identity
