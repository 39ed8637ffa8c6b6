#include "apps/policy/engine/image_lookup.h"

#include "keelson/base/text.h"

namespace keelson::policy {
namespace {

constexpr std::string_view kKeyInSecret = "k8s://";

// Without its tag and its digest.
std::string_view repository_of(std::string_view image) {
  image = image.substr(0, image.find('@'));
  const std::size_t last = image.find_last_of(":/");
  return last != std::string_view::npos && image[last] == ':' ? image.substr(0, last) : image;
}

// An error does not quote what stands in the key's place, since that may be a secret.
Result<> check_key_text(std::string_view key) {
  key = trim(key);
  if (key.starts_with("-----BEGIN PUBLIC KEY-----") || key.starts_with(kKeyInSecret)) return {};
  if (key.starts_with("-----BEGIN PGP")) return Error("PGP keys are not supported", kUnsupported);
  for (const std::string_view service : {"awskms", "azurekms", "gcpkms", "hashivault", "openbao"}) {
    if (!key.starts_with(service)) continue;
    return Error(fmt::format("KMS keys ({}) are not supported: give the public key in PEM, as "
                             "`cosign public-key` prints it",
                             service),
                 kUnsupported);
  }
  return Error("must be a public key in PEM or k8s://NAMESPACE/NAME: others are not supported",
               kUnsupported);
}

}  // namespace

Result<ImageAnswer> ImageLookup::send(const ImageQuery& query) {
  KEELSON_CHECK(evaluation_.step());
  KEELSON_TRY(ImageAnswer answer, evaluation_.cluster().image(query));
  for (const Value& note : answer.notes.items()) evaluation_.explain("    {}", note.as_string());
  if (!answer.failure.empty()) return not_verified(std::move(answer.failure));
  return answer;
}

Result<std::string> ImageLookup::digest(const ImageQuery& query) {
  if (const std::size_t at = query.image.find('@'); at != std::string::npos) {
    return query.image.substr(at + 1);
  }
  if (const auto known = digests_.find(query.image); known != digests_.end()) return known->second;
  KEELSON_TRY(const ImageAnswer answer, send({.image = query.image,
                                              .credentials = query.credentials,
                                              .uses_cache = query.uses_cache}));
  evaluation_.explain("  {} is {}", query.image, answer.digest);
  return digests_[query.image] = answer.digest;
}

Result<ImageAnswer> ImageLookup::ask(ImageQuery query) {
  if (query.want == ImageQuery::Want::metadata) {
    KEELSON_TRY(ImageAnswer answer, send(query));
    if (digests_.try_emplace(query.image, answer.digest).first->second == answer.digest) {
      return answer;
    }
    return not_verified(fmt::format("the tag of {} moved while it was verified", query.image));
  }
  if (!query.attestor.key.empty()) {
    KEELSON_TRY(query.attestor.key, read_key(query.attestor.key));
  }
  if (query.want != ImageQuery::Want::blob) {
    KEELSON_TRY(const std::string pinned, digest(query));
    query.image = fmt::format("{}@{}", repository_of(query.image), pinned);
  }
  return send(query);
}

Result<std::string> ImageLookup::read_key(std::string_view key) {
  if (const Result<> usable = check_key_text(key); !usable) {
    return not_verified("failed to load public key: " + usable.error().message());
  }
  key = trim(key);
  if (!key.starts_with(kKeyInSecret)) return std::string(key);
  const std::string context = fmt::format("failed to load public key from {}", key);
  const std::vector<std::string_view> names = split(key.substr(kKeyInSecret.size()), '/');
  if (names.size() != 2) return not_verified(context + ": it must be k8s://NAMESPACE/NAME");
  const Result<Value> secret = evaluation_.cluster().get("v1", "Secret", names[0], names[1]);
  if (!secret) {
    const Error error = secret.error().within(context);
    const bool is_clear = error.reason() == "NotFound" || error.reason() == "Forbidden";
    return is_clear ? not_verified(error.message()) : error;
  }
  // A Secret in a file may still have its `stringData`.
  std::string pem(secret->at({"stringData", "cosign.pub"}).as_string());
  if (pem.empty()) pem = decode_base64(secret->at({"data", "cosign.pub"}).as_string()).value_or("");
  if (trim(pem).empty()) return not_verified(context + ": the Secret has no cosign.pub");
  return pem;
}

RegistryCredentials credentials_of(const Value& written) {
  if (written.is_null()) return {};
  const Field field(written);
  return {.allows_insecure = written["allowInsecureRegistry"].as_bool(),
          .providers = field["providers"].texts(),
          .secrets = field["secrets"].texts()};
}

std::map<std::string, std::string> texts_by_key(const Value& map) {
  std::map<std::string, std::string> texts;
  for (const Member& member : map.members()) texts.emplace(member.name(), member.value.as_string());
  return texts;
}

Result<> check_key(const Field& key) {
  if (key.text().empty() || trim(key.value().as_string()).starts_with("{{")) return {};
  return key.blame(check_key_text(key.text()));
}

bool may_forgive_errors(const Evaluation& evaluation) {
  return evaluation.policy().ignores_errors || evaluation.request().admission.contains("uid");
}

}  // namespace keelson::policy
