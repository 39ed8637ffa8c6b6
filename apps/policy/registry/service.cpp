#include "apps/policy/registry/service.h"

#include "keelson/base/metrics.h"
#include "keelson/value/json.h"

#include "apps/policy/registry/authorities.h"

namespace keelson::policy::registry {
namespace {

constexpr int kMaxNestedIndexes = 3;

void count_verification(const Result<Verdict>& verdict) {
  const bool has_passed = verdict && verdict->answer.failure.empty();
  metrics::Counter("keelson_policy_image_verifications_total",
                   "Verifications of an image by an attestor that the cache did not answer",
                   {{"result", has_passed ? "pass" : (verdict ? "fail" : "error")}})
      .add();
}

// The parts of the metadata that depend on how the image was named.
Value with_names(const Value& metadata, const ImageQuery& query, const ImageName& image,
                 const std::string& digest) {
  Value named =
      metadata.with("image", query.image)
          .with("registry", image.registry)
          .with("repository", image.path)
          .with("digest", digest)
          .with("identifier", image.tag.empty() ? digest : image.tag)
          .with("resolvedImage", fmt::format("{}{}{}@{}", image.repository(),
                                             image.tag.empty() ? "" : ":", image.tag, digest));
  return image.tag.empty() ? named : named.with("tag", image.tag);
}

// What a verification depends on, beside the repository and its logins.
std::string verification_name(const ImageQuery& query, const sigstore::Digest& digest) {
  const ImageQuery essence{.want = query.want,
                           .image = digest.text(),
                           .attestor = query.attestor,
                           .type = query.type,
                           .blob = query.blob};
  return sigstore::Digest::of(essence.name()).hex();
}

}  // namespace

ImageService::ImageService(Options options, std::optional<Client> cluster)
    : options_(std::move(options)),
      fetcher_(authorities_with(options_.authorities_file)),
      client_(&fetcher_, options_.timeout),
      keychain_(&options_, std::move(cluster)),
      trust_(&options_, &fetcher_, &pool_),
      answers_(static_cast<std::size_t>(options_.cache_entries), kMaxCachedBytes) {}

Task<Result<ImageService::Reply>> ImageService::answer(Query query) {
  Result<Reply> reply = co_await with_timeout(options_.timeout, answer_in_time(query));
  if (reply) co_return reply;
  const Error& error = reply.error();
  // A clear no fails the rule, whatever its failurePolicy.
  if (is_refusal(error) || error.reason() == kBadAttestor) {
    const bool is_missing = error.code() == 404;
    co_return Reply{{.failure = (is_missing ? "image tag not found: " : "") + error.message()}};
  }
  co_return Error(error.message(), error.reason() == "Timeout" ? "Timeout" : "");
}

Task<Result<ImageService::Reply>> ImageService::answer_in_time(Query query) {
  using enum ImageQuery::Want;
  if (query->want == blob) co_return co_await check_signed(query, std::nullopt);
  const Result<ImageName> image = ImageName::parse(query->image);
  if (!image) co_return Reply{{.failure = image.error().message()}};
  if (query->want == digest && !image->digest.empty()) {
    co_return Reply{{.digest = image->digest}, Instant::max()};
  }
  if (query->want == digest || query->want == metadata) co_return co_await describe(query, *image);
  if (image->digest.empty()) co_return fail("{} is verified only by its digest", query->image);
  co_return co_await check_signed(query, *image);
}

Task<Result<ImageService::Reply>> ImageService::describe(Query query, ImageName image) {
  KEELSON_CO_TRY(const Repository repository, co_await keychain_.open(image, query.get()));
  sigstore::Digest digest;
  if (image.digest.empty()) {
    KEELSON_CO_TRY(digest, co_await client_.resolve(repository, image.tag));
  } else {
    KEELSON_CO_TRY(digest, sigstore::Digest::parse(image.digest));
  }
  if (query->want == ImageQuery::Want::digest) co_return Reply{{.digest = digest.text()}};
  KEELSON_CO_TRY(Reply reply,
                 co_await cached_or(repository.key() + digest.text(), query->uses_cache,
                                    read_metadata(repository, digest)));
  reply.answer.metadata = with_names(reply.answer.metadata, *query, image, digest.text());
  if (image.digest.empty()) reply.holds_until = Instant::min();
  co_return reply;
}

Task<Result<Verdict>> ImageService::read_metadata(Repository repository, sigstore::Digest digest) {
  KEELSON_CO_TRY(Manifest manifest, co_await client_.manifest(repository, digest.text()));
  Value metadata = manifest.is_index() ? Value::map({{"imageIndex", manifest.document}}) : Value();
  for (int depth = 0; manifest.is_index(); ++depth) {
    const Descriptor* child = manifest.default_platform();
    if (child == nullptr || depth == kMaxNestedIndexes) {
      co_return fail("no child with platform linux/amd64 in index {}", digest.text());
    }
    KEELSON_CO_TRY(manifest, co_await client_.manifest(repository, child->digest.text()));
  }
  const Result<Descriptor> descriptor = parse_descriptor(manifest.document["config"]);
  if (!descriptor) co_return descriptor.error().within("the manifest's config");
  KEELSON_CO_TRY(const std::string bytes, co_await client_.blob(repository, *descriptor));
  const Result<Value> config = parse_json(bytes);
  if (!config) co_return config.error().within("the image's config");
  co_return Verdict{
      {.digest = digest.text(),
       .metadata = metadata.with("manifest", manifest.document).with("config", *config)}};
}

Task<Result<ImageService::Reply>> ImageService::check_signed(Query query,
                                                             std::optional<ImageName> image) {
  std::optional<Repository> repository;
  sigstore::Digest digest;
  if (image) {
    KEELSON_CO_TRY(digest, sigstore::Digest::parse(image->digest));
    const std::string& elsewhere = query->attestor.repository;
    const Result<ImageName> place = elsewhere.empty() ? *image : ImageName::parse(elsewhere);
    if (!place) {
      co_return Error("failed to parse signature repository: " + place.error().message(),
                      kBadAttestor);
    }
    KEELSON_CO_TRY(repository, co_await keychain_.open(*place, query.get()));
  }
  co_return co_await cached_or(
      (repository ? repository->key() : "") + verification_name(*query, digest), query->uses_cache,
      verify_now(query, repository, digest));
}

Task<Result<Verdict>> ImageService::verify_now(Query query, std::optional<Repository> repository,
                                               sigstore::Digest digest) {
  const Result<AnyVerifier> verifier = co_await trust_.verifier_for(query->attestor);
  if (!verifier) {
    count_verification(verifier.error());
    co_return verifier.error();
  }
  Result<Verdict> verdict = co_await verify({&client_, &fetcher_, &pool_, query.get(), *verifier,
                                             repository, digest, options_.checks_every_signature});
  count_verification(verdict);
  // The attestation that is missing may be pushed at any moment.
  if (verdict && query->want == ImageQuery::Want::attestations &&
      verdict->answer.statements.size() == 0) {
    verdict->valid_until = std::chrono::system_clock::now();
  }
  co_return verdict;
}

Task<Result<ImageService::Reply>> ImageService::cached_or(std::string key, bool may_recall,
                                                          Task<Result<Verdict>> work) {
  if (const auto* known = may_recall ? answers_.find(key) : nullptr) {
    co_return Reply{known->value, known->expiry, true};
  }
  KEELSON_CO_TRY(Reply reply, co_await answering_.run(key, work_and_keep(key, std::move(work))));
  if (!may_recall) reply.holds_until = Instant::min();
  co_return reply;
}

Task<Result<ImageService::Reply>> ImageService::work_and_keep(std::string key,
                                                              Task<Result<Verdict>> work) {
  KEELSON_CO_TRY(const Verdict verdict, co_await with_timeout(options_.timeout, std::move(work)));
  const ImageAnswer& answer = verdict.answer;
  Duration life = options_.caches && answer.failure.empty() ? options_.cache_lifetime : 0s;
  if (verdict.valid_until) {
    life = std::min(life, *verdict.valid_until - std::chrono::system_clock::now());
  }
  // With no life left, this only drops what was known before.
  answers_.put(std::move(key), answer, life, answer.to_value().weight());
  co_return Reply{answer, life > 0s ? now() + life : Instant::min()};
}

}  // namespace keelson::policy::registry
