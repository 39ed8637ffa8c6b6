#include "apps/policy/engine/verify/attestor_set.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/expr/regex.h"

#include "apps/policy/engine/image_lookup.h"

namespace keelson::policy {
namespace {

constexpr std::array<std::string_view, 4> kEntryKinds = {"keys", "certificates", "keyless",
                                                         "attestor"};

std::vector<std::string_view> split_keys(std::string_view keys) {
  constexpr std::string_view kEnd = "-----END PUBLIC KEY-----";
  std::vector<std::string_view> each;
  for (std::size_t at = keys.find(kEnd); at != std::string_view::npos; at = keys.find(kEnd)) {
    each.push_back(keys.substr(0, at + kEnd.size()));
    keys.remove_prefix(at + kEnd.size());
  }
  return each;
}

std::vector<Value> with_one_key_each(const Value& entries) {
  std::vector<Value> expanded;
  for (const Value& entry : entries.items()) {
    const auto keys = split_keys(entry["keys"]["publicKeys"].as_string());
    if (keys.size() < 2) {
      expanded.push_back(entry);
      continue;
    }
    for (const std::string_view key : keys) {
      expanded.push_back(entry.with({"keys", "publicKeys"}, key));
    }
  }
  return expanded;
}

Result<> check_attestor_set(const Field& set);

Result<> check_attestor_entry(const Field& entry) {
  const auto is_set = [&](std::string_view kind) { return !entry.value()[kind].is_null(); };
  if (std::ranges::count_if(kEntryKinds, is_set) != 1) {
    return entry.fault("keys, certificates, keyless, or a nested attestor is required");
  }
  if (entry["attestor"]) return check_attestor_set(entry["attestor"]);
  if (const Field keys = entry["keys"]) {
    if (keys["publicKeys"].text().empty() && keys["kms"].text().empty() && !keys["secret"]) {
      return keys.fault("A public key, kms key or secret is required");
    }
    KEELSON_CHECK(check_key(keys["publicKeys"]));
    return check_key(keys["kms"]);
  }
  if (const Field own = entry["certificates"]) {
    if (!own["cert"].text().empty() || !own["certChain"].text().empty()) return {};
    return own.fault("cert or certChain required");
  }
  for (const std::string_view name : {"subjectRegExp", "issuerRegExp"}) {
    const Field pattern = entry["keyless"][name];
    if (pattern.text().contains("{{")) continue;
    KEELSON_CHECK(pattern.blame(expr::Regex::compile(pattern.text())));
  }
  return {};
}

Result<> check_attestor_set(const Field& set) {
  const Value& entries = set.value()["entries"];
  if (entries.size() == 0) return set.fault("An entry is required");
  const std::int64_t count = set.value()["count"].as_integer();
  if (count < 0) return set["count"].fault("cannot be negative");
  if (std::cmp_greater(count, with_one_key_each(entries).size())) {
    return set.fault("Count cannot exceed length of entries");
  }
  for (const Field& entry : set["entries"].items()) KEELSON_CHECK(check_attestor_entry(entry));
  return {};
}

Result<> check_substituted(std::string_view name, const Value& written, const Value& rendered) {
  for (std::size_t i = 0; i < written.items().size(); ++i) {
    KEELSON_CHECK(check_substituted(name, written[i], rendered[i]));
  }
  for (const Member& member : written.members()) {
    if (member.name().contains("{{")) continue;
    KEELSON_CHECK(check_substituted(member.name(), member.value, rendered[member.name()]));
  }
  if (!written.as_string().contains("{{")) return {};
  const bool names_signer =
      name.starts_with("subject") || name.starts_with("issuer") || name == "roots";
  if (rendered.is_string() && !(names_signer && rendered.as_string().empty())) return {};
  return fail("{}: {} gives no text", name, written.as_string());
}

// Kyverno's CRD fills in "sha256" in both places, so any other hash goes before it.
std::string hash_of_entry(const Value& entry) {
  const std::string_view own = entry["keys"]["signatureAlgorithm"].as_string();
  const std::string_view outer = entry["signatureAlgorithm"].as_string();
  return std::string(own.empty() || (own == "sha256" && !outer.empty()) ? outer : own);
}

Result<Attestor> attestor_of(const Value& entry, const Value& body, Attestor attestor) {
  const auto text = [](const Value& value) { return std::string(value.as_string()); };
  attestor.hash = hash_of_entry(entry);
  if (entry["keys"].is_map()) {
    attestor.key = text(body["publicKeys"]);
    if (const Value& secret = body["secret"]; attestor.key.empty() && secret.is_map()) {
      attestor.key = fmt::format("k8s://{}/{}", text(secret["namespace"]), text(secret["name"]));
    }
    if (attestor.key.empty()) attestor.key = text(body["kms"]);
    if (attestor.key.empty()) return not_verified("the public key is empty");
  } else if (entry["certificates"].is_map()) {
    attestor.certificate = text(body["cert"]);
    attestor.chain = text(body["certChain"]);
    if (attestor.certificate.empty() && attestor.chain.empty()) {
      return not_verified("the certificate is empty");
    }
  } else {
    attestor.identities = {{text(body["subject"]), text(body["subjectRegExp"]),
                            text(body["issuer"]), text(body["issuerRegExp"])}};
    if (!body["roots"].as_string().empty()) attestor.roots = text(body["roots"]);
    for (auto& [name, value] : texts_by_key(body["additionalExtensions"])) {
      attestor.extensions[name] = std::move(value);
    }
  }
  attestor.rekor_url = text(body["rekor"]["url"]);
  attestor.rekor_key = text(body["rekor"]["pubkey"]);
  attestor.ignores_log = body["rekor"]["ignoreTlog"].as_bool();
  attestor.ct_log_key = text(body["ctlog"]["pubkey"]);
  attestor.ignores_sct = body["ctlog"]["ignoreSCT"].as_bool();
  attestor.tsa_chain = text(body["ctlog"]["tsaCertChain"]);
  return attestor;
}

Result<> try_entry(const Value& entry, std::string path, Attestor common,
                   const std::function<Result<>(const AttestorEntry&)>& check) {
  if (!entry["repository"].as_string().empty()) common.repository = entry["repository"].as_string();
  if (entry["annotations"].is_map()) common.annotations = texts_by_key(entry["annotations"]);
  const std::string_view kind = *std::ranges::find_if(kEntryKinds, [&](std::string_view each) {
    return each == "attestor" || entry[each].is_map();
  });
  // Kyverno's messages do not name the kind of a Notary entry.
  if (kind == "attestor" || common.format != Attestor::Format::notary)
    path.append(".").append(kind);
  if (kind == "attestor") {
    const Tally nested = tally_attestors(entry[kind], path, common, check);
    return nested.holds() ? Result<>() : nested.error();
  }
  Result<Attestor> attestor = attestor_of(entry, entry[kind], std::move(common));
  if (!attestor) return attestor.error().within(path);
  return check({std::move(path), entry[kind], *std::move(attestor)});
}

}  // namespace

Result<> check_attestor_sets(const Field& sets) {
  for (const Field& set : sets.items()) KEELSON_CHECK(check_attestor_set(set));
  return {};
}

Result<Value> render_attestors(const Template& compiled, const Value& written,
                               Variables& variables) {
  if (compiled.is_constant()) return compiled.constant();
  Result<Value> rendered = compiled.render(variables);
  const Result<> checked = rendered ? check_substituted("", written, *rendered) : rendered.error();
  if (!checked) return checked.error().within("failed to substitute variables");
  return rendered;
}

Error Tally::error() const {
  std::vector<std::string> messages;
  std::vector<std::string_view> unknown;
  for (const Error& problem : problems) {
    messages.push_back(problem.message());
    if (problem.reason() != kNotVerified) unknown.push_back(problem.reason());
  }
  if (messages.empty()) messages.emplace_back("the set has fewer entries than its count");
  const bool is_open = !unknown.empty() && verified + unknown.size() >= required;
  return Error(join(messages, "; "), is_open ? unknown.back() : kNotVerified);
}

Tally tally_attestors(const Value& set, const std::string& path, const Attestor& common,
                      const std::function<Result<>(const AttestorEntry&)>& check) {
  const std::vector<Value> entries = with_one_key_each(set["entries"]);
  const auto count = static_cast<std::size_t>(set["count"].as_integer());
  Tally tally{.required = count > 0 ? count : std::max<std::size_t>(entries.size(), 1)};
  // No more answers are asked for than might be enough.
  std::size_t awaited = 0;
  for (std::size_t i = 0; i < entries.size() && tally.verified + awaited < tally.required; ++i) {
    const Result<> held =
        try_entry(entries[i], fmt::format("{}.entries[{}]", path, i), common, check);
    if (held) {
      ++tally.verified;
      continue;
    }
    if (held.error().reason() == kNotLoaded) ++awaited;
    tally.problems.push_back(held.error());
  }
  return tally;
}

}  // namespace keelson::policy
