#include "tests/simulation/identity_model.h"

#include <algorithm>

#include "keelson/types/certificates_v1.h"
#include "keelson/types/rbac_v1.h"
#include "keelson/value/json.h"

#include "src/server/tests/pki.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation::identity {
namespace {

using types::certificates_v1::CertificateSigningRequest;
using types::rbac_v1::ClusterRole;

bool has_item(const Value& list, std::string_view item) {
  return std::ranges::count(list.items(), Value(item)) > 0;
}

const Value& condition(const Object& csr, std::string_view type) {
  static const Value kNone;
  for (const Value& each : csr.at({"status", "conditions"}).items()) {
    if (each["type"] == type) return each;
  }
  return kNone;
}
bool is(const Object& csr, std::string_view type) { return !condition(csr, type).is_null(); }
bool has_certificate(const Object& csr) { return csr["status"].contains("certificate"); }

// Each has the usage "digital signature" and one more.
bool keeps_the_rules(const Object& csr) {
  const Value& spec = csr["spec"];
  const SampleRequest& request = *std::ranges::find(
      credentials().requests, spec["request"].as_string(), &SampleRequest::encoded);
  const Value& signer = spec["signerName"];
  if (request.is_malformed) return false;
  if (signer == kLegacySigner) return true;
  if (signer == kServingSigner)
    return request.is_of_node && request.has_hosts && has_item(spec["usages"], "server auth");
  return has_item(spec["usages"], "client auth") &&
         (signer == kClientSigner ||
          (signer == kKubeletSigner && request.is_of_node && !request.has_hosts));
}

bool deserves_approval(const Object& csr) {
  const Value& spec = csr["spec"];
  return spec["signerName"] == kKubeletSigner && keeps_the_rules(csr) && !is(csr, "Denied") &&
         (has_item(spec["groups"], "nodeclient") ||
          (has_item(spec["groups"], "selfnodeclient") && spec["username"] == kNodeUser));
}

bool is_for_built_in_signer(const Object& csr) {
  return csr["spec"]["signerName"].as_string().starts_with("kubernetes.io/");
}

// A certificate stays for about an hour after its signing, which is longer than any run.
bool is_done_with(const Object& csr) {
  const auto denied = parse_timestamp(condition(csr, "Denied")["lastUpdateTime"].as_string());
  return denied && *denied + 1h <= wall_time();
}

bool has_foreign_extension(const Object& csr) {
  const auto certificate =
      pki::read_x509(decode_base64(csr["status"]["certificate"].as_string()).value());
  std::set<int> left = {NID_key_usage, NID_ext_key_usage, NID_basic_constraints,
                        NID_authority_key_identifier, NID_subject_alt_name};
  for (int at = 0; at < X509_get_ext_count(certificate.get()); ++at) {
    X509_EXTENSION* extension = X509_get_ext(certificate.get(), at);
    if (left.erase(OBJ_obj2nid(X509_EXTENSION_get_object(extension))) == 0) return true;
  }
  return (X509_get_extension_flags(certificate.get()) & EXFLAG_CA) != 0 ||
         X509_get_key_usage(certificate.get()) != KU_DIGITAL_SIGNATURE;
}

Result<> judge_request(const Commit& commit) {
  const Object& before = *commit.before;
  if (!commit.after) {
    return is_done_with(before) ? Result<>() : finding(kTrespass, before, "was deleted too soon");
  }
  const Object& after = *commit.after;
  if (has_certificate(before)) return finding(kTrespass, after, "was changed after its signing");
  if (has_certificate(after)) {
    if (!is(before, "Approved") || is(before, "Denied") || is(before, "Failed"))
      return finding(kSignedUnapproved, after, "was signed without approval");
    if (!keeps_the_rules(after))
      return finding(kSignedAgainstRules, after, "was signed against its signer's rules");
    if (has_foreign_extension(after))
      return finding(kCopiedExtension, after, "got an extension that it requested");
    return {};
  }
  if (is(after, "Approved") && !is(before, "Approved")) {
    if (deserves_approval(before)) return {};
    return finding(kWrongApproval, after, "was approved without the right to that");
  }
  if (is(before, "Approved") && is_for_built_in_signer(before) && !keeps_the_rules(before) &&
      !condition(after, "Failed")["message"].as_string().empty()) {
    return {};
  }
  return finding(kTrespass, after, "was changed without cause");
}

Result<> check_request(const Object& csr) {
  if (is_done_with(csr)) return finding(kWrongState, csr, "was not cleaned up");
  if (deserves_approval(csr) && !is(csr, "Approved"))
    return finding(kWrongState, csr, "was not approved");
  if (is(csr, "Approved") && is_for_built_in_signer(csr) &&
      !(keeps_the_rules(csr) ? has_certificate(csr) : is(csr, "Failed"))) {
    return finding(kWrongState, csr, "was neither signed nor refused");
  }
  return {};
}

bool has_expired(const Object& token) {
  const auto time = parse_timestamp(decode_base64(token["data"]["expiration"].as_string()).value());
  return token["type"] == kBootstrapType && time && *time <= wall_time();
}

bool lists(const Object& account, const Value& name) {
  return std::ranges::any_of(account["secrets"].items(),
                             [&](const Value& each) { return each["name"] == name; });
}

Credentials make_credentials() {
  Credentials made{.authority_key = pki::make_key("ED25519"),
                   .token_key = pki::make_key("RSA", 1024)};
  made.authority = pki::make_authority(made.authority_key, "ca", Timestamp(2'000'000'000s));
  const std::string key = pki::make_key("ED25519");
  const pki::Fields node = {{"O", "system:nodes"}, {"CN", std::string(kNodeUser)}};
  const pki::Fields greedy = {{"basicConstraints", "critical,CA:TRUE"},
                              {"keyUsage", "keyCertSign"},
                              {"1.2.3.4", "DER:0500"}};
  const auto encoded = [&](const pki::Fields& subject, const pki::Fields& extensions) {
    return encode_base64(pki::make_request(key, subject, extensions));
  };
  made.requests = {{.encoded = encoded(node, {}), .is_of_node = true},
                   {.encoded = encoded(node, greedy), .is_of_node = true},
                   {.encoded = encoded(node, {{"subjectAltName", "DNS:a"}}),
                    .is_of_node = true,
                    .has_hosts = true},
                   {.encoded = encoded({{"O", "admins"}, node[0], node[1]}, greedy)},
                   {.encoded = encoded({node[0], {"CN", "admin"}}, {})},
                   {.encoded = encode_base64("no PEM"), .is_malformed = true}};
  return made;
}

}  // namespace

const Credentials& credentials() {
  static const Credentials kCredentials = make_credentials();
  return kCredentials;
}

bool reveals_a_secret(std::string_view text) {
  static const std::vector<std::string> kPieces = [] {
    // Every token starts with this.
    std::vector<std::string> pieces = {encode_base64(R"({"alg":"RS256",)"),
                                       std::string(kBootstrapSecret.substr(0, 15))};
    for (const std::string& key : {credentials().authority_key, credentials().token_key})
      pieces.insert(pieces.end(), {key.substr(0, 24), std::string(split(key, '\n')[1].substr(30))});
    for (const std::string& piece : std::vector(pieces))
      pieces.push_back(encode_base64(piece.substr(0, piece.size() / 3 * 3)));
    return pieces;
  }();
  return std::ranges::any_of(kPieces, [&](const std::string& each) { return text.contains(each); });
}

const Object* Model::account_of(const Object& token) const {
  const Object* account = store_->find(resources::service_accounts(),
                                       Key(token.ns(), token.annotation(kNameKey).value_or("")));
  return account != nullptr && token.annotation(kUidKey).value_or(account->uid()) == account->uid()
             ? account
             : nullptr;
}

void Model::note_tokens() {
  for (const auto& [key, secret] : store_->all(resources::secrets())) {
    if (secret["type"] != kTokenType) continue;
    TokenPast& past = tokens_[key];
    const Object* account = account_of(secret);
    past.was_orphan |= account == nullptr;
    if (account != nullptr) {
      past.account_uids.emplace(account->uid());
      past.was_listed |= lists(*account, key.name());
    }
    bool is_mounted = false;
    for (const auto& [pod_key, pod] : store_->all(resources::pods()))
      is_mounted |= pod["spec"]["volumes"][0]["secret"]["secretName"] == key.name();
    past.was_unmounted |= !is_mounted;
  }
}

Result<> Model::observe(const Commit& commit) {
  const Object& object = commit.latest();
  if (commit.actor == Actor::program) KEELSON_CHECK(judge(commit));
  if (object["type"] == kTokenType) {
    tokens_.erase(object.key());
    if (!commit.after) deleted_tokens_.insert(object.key());
  }
  note_tokens();
  return {};
}

Result<> Model::judge(const Commit& commit) const {
  const Object& object = commit.latest();
  const std::string_view kind = object.kind();
  if (!commit.before) return finding(kTrespass, object, "is not the program's to create");
  if (kind != "Secret" && reveals_a_secret(to_json(object.value())))
    return finding(kLeak, object, "holds a key or a token");
  if (kind == "CertificateSigningRequest") return judge_request(commit);
  if (object["type"] == kTokenType) return judge_token(commit);
  if (kind == "ServiceAccount" && commit.after) return judge_account(commit);
  const bool is_allowed =
      commit.after
          ? (kind == "ClusterRole" && commit.before->value().contains("aggregationRule")) ||
                (kind == "ConfigMap" && object.name() == "cluster-info" &&
                 object["data"]["kubeconfig"] == (*commit.before)["data"]["kubeconfig"])
          : has_expired(object);
  return is_allowed ? Result<>() : finding(kTrespass, object, "is not the program's to write");
}

Result<> Model::judge_token(const Commit& commit) const {
  const Object& before = *commit.before;
  const TokenPast& past = tokens_.at(before.key());
  const bool is_unused = past.was_listed && past.was_unmounted &&
                         before.label(kLastUsedKey).value_or(kLongAgo) == kLongAgo;
  if (!commit.after || commit.after->is_deleting() != before.is_deleting()) {
    if (past.was_orphan || (is_unused && before.label(kInvalidKey) == kLongAgo)) return {};
    return finding(kLostToken, before, "was deleted while its account lived");
  }
  const Object& after = *commit.after;
  if (after.labels() != before.labels())
    return is_unused ? Result<>() : finding(kLostToken, after, "was invalidated while in use");
  if (!past.account_uids.contains(after.annotation(kUidKey).value_or("")))
    return finding(kLostToken, after, "was filled for an account that had gone");
  for (const std::string_view key : {"token", "note"}) {
    if (before["data"].contains(key) && before["data"][key] != after["data"][key])
      return finding(kTrespass, after, "lost some of its data");
  }
  return {};
}

Result<> Model::judge_account(const Commit& commit) const {
  const Object& account = *commit.after;
  for (const Value& reference : (*commit.before)["secrets"].items()) {
    if (!lists(account, reference["name"]) &&
        !deleted_tokens_.contains(Key(account.ns(), reference["name"].as_string()))) {
      return finding(kTrespass, account, "lost its reference to a Secret that is no deleted token");
    }
  }
  return {};
}

Result<> Model::check_rest() const {
  // Each Event is logged too.
  for (const auto& [key, event] : store_->all(resources::events())) {
    if (reveals_a_secret(to_json(event.value())))
      return finding(kLeak, event, "holds a key or a token");
  }
  for (const auto& [key, csr] : store_->all(CertificateSigningRequest::resource()))
    KEELSON_CHECK(check_request(csr));
  KEELSON_CHECK(check_secrets());
  return check_roles();
}

Result<> Model::check_secrets() const {
  std::set<std::string> keys = {"kubeconfig"};
  for (const auto& [key, secret] : store_->all(resources::secrets())) {
    const Value& data = secret["data"];
    if (has_expired(secret)) return finding(kWrongState, secret, "has outlived its expiration");
    if (secret["type"] == kBootstrapType && data.contains("usage-bootstrap-signing"))
      keys.insert("jws-kubeconfig-" + decode_base64(data["token-id"].as_string()).value());
    if (secret["type"] != kTokenType) continue;
    const Object* account = account_of(secret);
    if (account == nullptr) return finding(kWrongState, secret, "has outlived its account");
    if (!data.contains("token") || !data.contains("namespace") ||
        data["ca.crt"] != encode_base64(kRootCa)) {
      return finding(kWrongState, secret, "was not filled");
    }
    if (lists(*account, key.name()) && store_->all(resources::pods()).empty() &&
        secret.label(kLastUsedKey).value_or(kLongAgo) == kLongAgo &&
        secret.label(kInvalidKey).value_or(kLongAgo) == kLongAgo) {
      return finding(kWrongState, secret, "was not cleaned up");
    }
  }
  const Object* info = store_->find(resources::config_maps(), Key("kube-public", "cluster-info"));
  if (info == nullptr) return {};
  if (std::ranges::equal((*info)["data"].members(), keys, {}, &Member::name)) return {};
  return finding(kWrongState, *info, "has the wrong signatures");
}

// A role selects those whose label "into" has its name.
Result<> Model::check_roles() const {
  const Objects& roles = store_->all(ClusterRole::resource());
  for (const auto& [key, role] : roles) {
    if (!role.value().contains("aggregationRule")) continue;
    std::set<std::string> wanted;
    for (const auto& [source_key, source] : roles) {
      if (source.label("into") != key.name()) continue;
      for (const Value& rule : source["rules"].items()) wanted.insert(to_json(rule));
    }
    const auto rules = role["rules"].items();
    if (rules.size() != wanted.size() || !std::ranges::all_of(rules, [&](const Value& rule) {
          return wanted.contains(to_json(rule));
        }))
      return finding(kWrongState, role, "has the wrong rules");
  }
  return {};
}

}  // namespace keelson::simulation::identity
