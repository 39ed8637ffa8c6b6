#include "apps/policy/sigstore/tuf.h"

#include <algorithm>
#include <set>

#include "keelson/base/percent_encoding.h"
#include "keelson/base/text.h"

#include "apps/policy/sigstore/encoding.h"
#include "apps/policy/sigstore/openssl.h"
#include "apps/policy/sigstore/trust.h"
#include "apps/policy/sigstore/tuf_metadata.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::string_view kTrustedRootTarget = "trusted_root.json";
constexpr std::size_t kMaxTufRootBytes = 512U << 10U;
constexpr std::size_t kMaxTufTimestampBytes = 64U << 10U;
// All three are for one update.
constexpr int kMaxRootRotations = 256;
constexpr std::size_t kMaxTargetsRoles = 32;
constexpr std::size_t kMaxPemTargets = 32;

struct TufTarget {
  std::string name;
  Value entry;
  // "fulcio", "rekor", "ctfe" or "tsa" for a file of PEM.
  std::string usage;
};

// Repositories from before trusted_root.json have a file of PEM for each key and certificate.
std::vector<TufTarget> pem_targets(const Value& targets) {
  std::vector<TufTarget> found;
  for (const Member& target : targets.members()) {
    const std::string_view name = target.name();
    const Value& custom = target.value["custom"]["sigstore"];
    std::string usage = to_lower(custom["usage"].as_string());
    if (usage.empty()) {
      if (name == "rekor.pub" || name == "ctfe.pub") usage = name.substr(0, name.find('.'));
      if (name.starts_with("fulcio") && name.ends_with(".crt.pem")) usage = "fulcio";
    }
    const bool known = usage == "fulcio" || usage == "rekor" || usage == "ctfe" || usage == "tsa";
    // Any other name could lead out of the mirror's folder.
    const bool plain = !name.starts_with('.') && std::ranges::all_of(name, is_unreserved_in_url);
    if (known && plain && custom["status"] != "Expired") {
      found.push_back({std::string(name), target.value, usage});
    }
  }
  return found;
}

template <class T>
Result<> add_trust(std::vector<T>& all, const Result<std::vector<T>>& more) {
  if (!more) return more.error();
  all.insert(all.end(), more->begin(), more->end());
  return {};
}

std::size_t length_within(const Value& entry, std::size_t limit) {
  const std::int64_t length = entry["length"].as_integer();
  return length > 0 ? std::min(static_cast<std::size_t>(length), limit) : limit;
}

Result<TufMetadata> parse_tuf_root(std::string_view json) {
  KEELSON_TRY(TufMetadata root, TufMetadata::parse(json, "root"));
  KEELSON_CHECK(root.check_signatures(root.role("root")));
  return root;
}

}  // namespace

// Follows "Detailed client workflow" in TUF's specification.
class TufClient::State {
 public:
  explicit State(TufMetadata root) : root_(std::move(root)) {}
  explicit State(TufPin pin) : root_{.version = pin.version}, awaited_root_(pin.sha256) {}

  void begin(Timestamp now) {
    update_ = Update{.now = now, .step = awaited_root_ ? Step::first_root : Step::root};
  }

  std::optional<TufRequest> next() const {
    if (!update_) return std::nullopt;
    switch (update_->step) {
      case Step::first_root:
        return TufRequest{fmt::format("{}.root.json", root_.version), kMaxTufRootBytes};
      case Step::root:
        return TufRequest{fmt::format("{}.root.json", root_.version + 1), kMaxTufRootBytes};
      case Step::timestamp:
        return TufRequest{"timestamp.json", kMaxTufTimestampBytes};
      case Step::snapshot:
        return metadata_request("snapshot", *timestamp_);
      case Step::targets:
        return metadata_request(update_->roles.back().name, *snapshot_);
      default:
        return target_request(update_->files.back());
    }
  }

  Result<> receive(std::optional<std::string_view> file) {
    const std::optional<TufRequest> request = next();
    if (!request) return Error("no TUF update is under way");
    const Result<> taken = take(file, request->max_bytes);
    if (taken) return {};
    update_.reset();
    return taken.error().within(fmt::format("TUF: {}", request->path));
  }

  const TrustedRoot& trusted_root() const { return trusted_root_; }
  Timestamp expires() const { return expires_; }

 private:
  enum class Step : std::uint8_t { first_root, root, timestamp, snapshot, targets, files };

  struct Update {
    Timestamp now;
    Step step = Step::root;
    int rotations = 0;
    Timestamp expires = Timestamp::max();
    // The roles still to ask for trusted_root.json, and the files to fetch. The last is next.
    std::vector<TufRole> roles;
    std::vector<TufTarget> files;
    std::set<std::string> asked;
    TrustedRoot::Contents from_pem;
  };

  static const Value& listing(std::string_view role, const TufMetadata& lister) {
    return lister.body["meta"][fmt::format("{}.json", role)];
  }

  bool consistent() const { return root_.body["consistent_snapshot"].as_bool(); }

  TufRequest metadata_request(std::string_view role, const TufMetadata& lister) const {
    const Value& entry = listing(role, lister);
    const std::string prefix =
        consistent() ? fmt::format("{}.", entry["version"].as_integer()) : "";
    return {prefix + percent_encode(role) + ".json", length_within(entry, kMaxTufBytes)};
  }

  TufRequest target_request(const TufTarget& target) const {
    const Value& hashes = target.entry["hashes"];
    const Value& hash = hashes[hashes.contains("sha256") ? "sha256" : "sha512"];
    const std::string prefix = consistent() ? percent_encode(hash.as_string()) + "." : "";
    return {"targets/" + prefix + target.name, length_within(target.entry, kMaxTrustBytes)};
  }

  Result<> take(std::optional<std::string_view> file, std::size_t max_bytes) {
    if (!file && update_->step == Step::root) {
      update_->step = Step::timestamp;
      return check_fresh(root_);
    }
    if (!file) return Error("the mirror does not have it");
    if (file->size() > max_bytes) return fail("it is larger than {} bytes", max_bytes);
    switch (update_->step) {
      case Step::first_root:
        return take_first_root(*file);
      case Step::root:
        return take_root(*file);
      case Step::timestamp:
        return take_timestamp(*file);
      case Step::snapshot:
        return take_snapshot(*file);
      case Step::targets:
        return take_targets(*file);
      default:
        return take_target(*file);
    }
  }

  Result<> check_fresh(const TufMetadata& metadata) {
    update_->expires = std::min(update_->expires, metadata.expires);
    return metadata.check_fresh(update_->now);
  }

  Result<> take_first_root(std::string_view file) {
    KEELSON_TRY(TufMetadata root, parse_tuf_root(file));
    KEELSON_TRY(const std::string signed_part, canonical_json(root.body));
    if (Digest::of(signed_part).hex() != awaited_root_) {
      return Error("it is not the root that keelson trusts");
    }
    root_ = std::move(root);
    awaited_root_.reset();
    update_->step = Step::root;
    return {};
  }

  Result<> take_root(std::string_view file) {
    if (++update_->rotations > kMaxRootRotations) return Error("there are too many new roots");
    KEELSON_TRY(TufMetadata root, parse_tuf_root(file));
    if (const Result<> handed_over = root.check_signatures(root_.role("root")); !handed_over) {
      return handed_over.error().within("under the previous root");
    }
    if (root.version != root_.version + 1) return fail("it has the version {}", root.version);
    // Whoever stole the old keys may have signed versions that the repository will never reach.
    for (const std::string_view name : {"timestamp", "snapshot"}) {
      if (root.role(name).has_keys_of(root_.role(name))) continue;
      timestamp_.reset();
      snapshot_.reset();
    }
    root_ = std::move(root);
    return {};
  }

  // No file that `before` lists may be gone, or older.
  static Result<> check_no_rollback(const TufMetadata& metadata,
                                    const std::optional<TufMetadata>& before) {
    if (!before) return {};
    if (metadata.version < before->version) {
      return fail("it was rolled back from version {} to {}", before->version, metadata.version);
    }
    for (const Member& file : before->body["meta"].members()) {
      if (metadata.body["meta"][file.name()]["version"].as_integer() <
          file.value["version"].as_integer()) {
        return fail("it rolls back {}", quote(file.name()));
      }
    }
    return {};
  }

  Result<> take_timestamp(std::string_view file) {
    KEELSON_TRY(TufMetadata timestamp, TufMetadata::parse(file, "timestamp"));
    KEELSON_CHECK(timestamp.check_signatures(root_.role("timestamp")));
    KEELSON_CHECK(check_no_rollback(timestamp, timestamp_));
    if (!timestamp_ || timestamp.version > timestamp_->version) timestamp_ = std::move(timestamp);
    update_->step = Step::snapshot;
    return check_fresh(*timestamp_);
  }

  // Reads a file that other metadata lists.
  Result<TufMetadata> read_listed(std::string_view file, std::string_view type, const TufRole& role,
                                  const TufMetadata& lister) {
    const Value& entry = listing(role.name, lister);
    KEELSON_CHECK(check_tuf_file(file, entry));
    KEELSON_TRY(TufMetadata metadata, TufMetadata::parse(file, type));
    KEELSON_CHECK(metadata.check_signatures(role));
    if (entry["version"] != metadata.version) {
      return fail("it has the version {}, and not {}", metadata.version,
                  entry["version"].as_integer());
    }
    KEELSON_CHECK(check_fresh(metadata));
    return metadata;
  }

  Result<> take_snapshot(std::string_view file) {
    KEELSON_TRY(TufMetadata snapshot,
                read_listed(file, "snapshot", root_.role("snapshot"), *timestamp_));
    KEELSON_CHECK(check_no_rollback(snapshot, snapshot_));
    snapshot_ = std::move(snapshot);
    update_->roles = {root_.role("targets")};
    update_->step = Step::targets;
    return {};
  }

  Result<> take_targets(std::string_view file) {
    std::vector<TufRole>& roles = update_->roles;
    KEELSON_TRY(const TufMetadata targets, read_listed(file, "targets", roles.back(), *snapshot_));
    if (update_->asked.empty()) update_->files = pem_targets(targets.body["targets"]);
    update_->asked.insert(roles.back().name);
    roles.pop_back();
    const std::string wanted(kTrustedRootTarget);
    if (const Value* entry = targets.body["targets"].find(wanted)) {
      update_->files = {{wanted, *entry}};
      roles.clear();
    } else {
      const auto delegations = targets.delegations_for(wanted);
      if (!delegations.empty() && delegations.back().terminating) roles.clear();
      for (auto at = delegations.rbegin(); at != delegations.rend(); ++at)
        roles.push_back(at->role);
      while (!roles.empty() && update_->asked.contains(roles.back().name)) roles.pop_back();
    }
    if (!roles.empty()) {
      if (update_->asked.size() == kMaxTargetsRoles) return Error("there are too many delegations");
      return {};
    }
    if (update_->files.empty()) return fail("the repository has no {}", wanted);
    if (update_->files.size() > kMaxPemTargets) return Error("it lists too many keys");
    update_->step = Step::files;
    return {};
  }

  Result<> take_target(std::string_view file) {
    const TufTarget target = std::move(update_->files.back());
    update_->files.pop_back();
    if (!target.entry["length"].is_integer() || target.entry["hashes"].members().empty()) {
      return Error("the metadata lacks its length or its hashes");
    }
    KEELSON_CHECK(check_tuf_file(file, target.entry));
    if (target.usage.empty()) {
      KEELSON_TRY(trusted_root_, TrustedRoot::parse(file));
    } else {
      KEELSON_CHECK(add_pem(target.usage, file));
      if (!update_->files.empty()) return {};
      trusted_root_ = TrustedRoot(std::move(update_->from_pem));
    }
    expires_ = update_->expires;
    update_.reset();
    return {};
  }

  Result<> add_pem(std::string_view usage, std::string_view pem) {
    TrustedRoot::Contents& trust = update_->from_pem;
    if (usage == "fulcio") return add_trust(trust.certificate_authorities, roots_from_pem(pem));
    if (usage == "tsa") {
      return add_trust(trust.timestamp_authorities, timestamp_authorities_from_pem(pem));
    }
    return add_trust(usage == "rekor" ? trust.rekor_logs : trust.ct_logs, logs_from_pem(pem));
  }

  TufMetadata root_;
  // The digest of the first root, until that has been fetched.
  std::optional<std::string> awaited_root_;
  std::optional<TufMetadata> timestamp_;
  std::optional<TufMetadata> snapshot_;
  std::optional<Update> update_;
  TrustedRoot trusted_root_;
  Timestamp expires_;
};

Result<TufClient> TufClient::make(std::string_view root_json) {
  const ClearsOpensslErrors clears;
  Result<TufMetadata> root = parse_tuf_root(root_json);
  if (!root) return root.error().within("TUF: the first root");
  return TufClient(std::make_unique<State>(*std::move(root)));
}

TufClient::TufClient(std::unique_ptr<State> state) : state_(std::move(state)) {}
TufClient::TufClient(TufPin first_root) : state_(std::make_unique<State>(first_root)) {}
TufClient::TufClient(TufClient&&) noexcept = default;
TufClient& TufClient::operator=(TufClient&&) noexcept = default;
TufClient::~TufClient() = default;

void TufClient::begin(Timestamp now) { state_->begin(now); }

std::optional<TufRequest> TufClient::next() const { return state_->next(); }

Result<> TufClient::receive(std::optional<std::string_view> file) {
  const ClearsOpensslErrors clears;
  return state_->receive(file);
}

const TrustedRoot& TufClient::trusted_root() const { return state_->trusted_root(); }

Timestamp TufClient::expires() const { return state_->expires(); }

}  // namespace keelson::policy::sigstore
