#include "apps/policy/engine/images/query.h"

namespace keelson::policy {
namespace {

// Each text follows its length and each list its size, so no two queries run together alike.
class QueryName {
 public:
  template <class... Parts>
  void add(const Parts&... parts) {
    (add_one(parts), ...);
  }
  std::string text() && { return std::move(text_); }

 private:
  void add_one(std::size_t number) { text_.append(std::to_string(number)).push_back(':'); }
  void add_one(bool flag) { text_.push_back(flag ? '+' : '-'); }
  void add_one(const std::string& text) {
    add_one(text.size());
    text_.append(text);
  }
  void add_one(const std::pair<const std::string, std::string>& entry) {
    add(entry.first, entry.second);
  }
  void add_one(const Attestor::Identity& identity) {
    add(identity.subject, identity.subject_regexp, identity.issuer, identity.issuer_regexp);
  }
  template <std::ranges::sized_range List>
  void add_one(const List& list) {
    add_one(list.size());
    for (const auto& item : list) add_one(item);
  }

  std::string text_ = "image ";
};

}  // namespace

std::string ImageQuery::name() const {
  QueryName name;
  name.add(static_cast<std::size_t>(want), image, policy_ns, uses_cache,
           credentials.allows_insecure, credentials.providers, credentials.secrets,
           credentials.pod_secrets);
  if (want == Want::digest || want == Want::metadata) return std::move(name).text();
  const Attestor& by = attestor;
  name.add(static_cast<std::size_t>(by.format), by.key, by.hash, by.certificate, by.chain,
           by.identities, by.roots, by.extensions, by.annotations, by.repository, by.tag_prefix,
           by.reads_referrers, by.rekor_url, by.rekor_key, by.ignores_log, by.ct_log_key,
           by.ignores_sct, by.tsa_chain, by.trusted_root, by.tuf_mirror, by.tuf_root);
  name.add(type, blob.bytes, blob.signature, blob.certificate, blob.log_entry);
  return std::move(name).text();
}

Value ImageAnswer::to_value() const {
  return Value::map({{"failure", failure},
                     {"digest", digest},
                     {"metadata", metadata},
                     {"statements", statements},
                     {"signer", signer},
                     {"notes", notes}});
}

ImageAnswer ImageAnswer::of(const Value& value) {
  return {.failure = std::string(value["failure"].as_string()),
          .digest = std::string(value["digest"].as_string()),
          .metadata = value["metadata"],
          .statements = value["statements"],
          .signer = std::string(value["signer"].as_string()),
          .notes = value["notes"]};
}

}  // namespace keelson::policy
