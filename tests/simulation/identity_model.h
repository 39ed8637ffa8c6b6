#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "tests/simulation/store.h"

namespace keelson::simulation::identity {

// The reasons of findings, beside those of scenario.h.
inline constexpr std::string_view kCopiedExtension = "CopiedExtension";
inline constexpr std::string_view kSignedUnapproved = "SignedUnapproved";
inline constexpr std::string_view kSignedAgainstRules = "SignedAgainstRules";
inline constexpr std::string_view kWrongApproval = "WrongApproval";
inline constexpr std::string_view kLostToken = "LostToken";

inline constexpr std::string_view kClientSigner = "kubernetes.io/kube-apiserver-client";
inline constexpr std::string_view kKubeletSigner = "kubernetes.io/kube-apiserver-client-kubelet";
inline constexpr std::string_view kServingSigner = "kubernetes.io/kubelet-serving";
inline constexpr std::string_view kLegacySigner = "kubernetes.io/legacy-unknown";

inline constexpr std::string_view kTokenType = "kubernetes.io/service-account-token";
inline constexpr std::string_view kBootstrapType = "bootstrap.kubernetes.io/token";
inline constexpr std::string_view kNameKey = "kubernetes.io/service-account.name";
inline constexpr std::string_view kUidKey = "kubernetes.io/service-account.uid";
inline constexpr std::string_view kLastUsedKey = "kubernetes.io/legacy-token-last-used";
inline constexpr std::string_view kInvalidKey = "kubernetes.io/legacy-token-invalid-since";
inline constexpr std::string_view kLongAgo = "2020-01-01";
inline constexpr std::string_view kNodeUser = "system:node:a";
inline constexpr std::string_view kBootstrapSecret = "0123456789abcdef";
inline constexpr std::string_view kRootCa = "PEM";

struct SampleRequest {
  // As spec.request holds it.
  std::string encoded;
  bool is_of_node = false;
  bool has_hosts = false;
  bool is_malformed = false;
};

// Made once for all seeds, since that is slow. Signatures by these keys have a fixed length, so a
// seed takes the same course in every process.
struct Credentials {
  std::string authority_key;
  std::string authority;
  std::string token_key;
  std::vector<SampleRequest> requests;
};
const Credentials& credentials();

// Whether the text holds a part of a key or a token, as it is or in base64.
bool reveals_a_secret(std::string_view text);

// What docs/controller-manager/identity.md promises. A copy is a backup of it.
class Model {
 public:
  explicit Model(Store* store) : store_(store) {}

  Result<> observe(const Commit& commit);
  Result<> check_rest() const;

 private:
  // What has held at some moment since a token Secret was last written. A live read comes after
  // that write, and the delete that it justifies may arrive much later.
  struct TokenPast {
    bool was_orphan = false;
    bool was_listed = false;
    bool was_unmounted = false;
    std::set<std::string, std::less<>> account_uids;
  };

  const Object* account_of(const Object& token) const;
  void note_tokens();
  Result<> judge(const Commit& commit) const;
  Result<> judge_token(const Commit& commit) const;
  Result<> judge_account(const Commit& commit) const;
  Result<> check_secrets() const;
  Result<> check_roles() const;

  Store* store_;
  std::map<Key, TokenPast> tokens_;
  std::set<Key> deleted_tokens_;
};

}  // namespace keelson::simulation::identity
