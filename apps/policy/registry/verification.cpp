#include "apps/policy/registry/verification.h"

#include <algorithm>

#include "keelson/base/percent_encoding.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/policy/registry/tally.h"

namespace keelson::policy::registry {
namespace {

constexpr std::string_view kBundleTypes = "application/vnd.dev.sigstore.bundle";
constexpr std::string_view kCosignReferrerType = "application/vnd.dev.cosign.artifact.sig.v1+json";
constexpr std::string_view kNotaryType = "application/vnd.cncf.notary.signature";
constexpr std::string_view kEmptyConfigType = "application/vnd.oci.empty.v1+json";
constexpr std::string_view kPublicRekor = "https://rekor.sigstore.dev";
constexpr std::size_t kSignaturesAtOnce = 4;
constexpr std::size_t kMaxLogReplyBytes = 4U << 20U;

enum class SignedForm : std::uint8_t { signature, attestation, bundle, notary, blob };

// Something that may be a signature of `subject`.
struct Candidate {
  SignedForm form = SignedForm::signature;
  std::string name;
  sigstore::Digest subject;
  // A layer's or, with `referrer_type`, that of a manifest whose type must begin so.
  Descriptor descriptor;
  std::string_view referrer_type = {};
};

struct SignedContent {
  SignedForm form = SignedForm::signature;
  sigstore::Layer layer;
  std::string media_type;
  sigstore::Digest subject;
};

Result<sigstore::Verified> verify_content(const AnyVerifier& verifier,
                                          const std::shared_ptr<const SignedContent>& content) {
  const Timestamp time = std::chrono::system_clock::now();
  const auto& [form, layer, media_type, subject] = *content;
  switch (form) {
    case SignedForm::signature:
      return verifier.cosign->verify_signature(layer, subject, time);
    case SignedForm::attestation:
      return verifier.cosign->verify_attestation(layer, subject, time);
    case SignedForm::bundle:
      return verifier.cosign->verify_bundle(layer.payload, subject, time);
    case SignedForm::blob:
      return verifier.cosign->verify_blob(layer, time);
    case SignedForm::notary:
      break;
  }
  return verifier.notary->verify(media_type, layer.payload, subject, time);
}

Result<Value> parse_predicate(const std::string& json) { return parse_json(json); }

// In the index that stands in for the referrers API, an entry may have its config's type or none.
bool may_have_type(const Descriptor& listed, std::string_view type) {
  return listed.artifact_type.starts_with(type) || listed.artifact_type.empty() ||
         listed.artifact_type == kEmptyConfigType;
}

std::string short_name(std::string_view kind, const Descriptor& descriptor) {
  return fmt::format("{} {}", kind, descriptor.digest.text().substr(0, 19));
}

class Verification {
 public:
  explicit Verification(VerificationInput input)
      : input_(std::move(input)), query_(*input_.query), attestor_(query_.attestor) {}

  Task<Result<Verdict>> run() {
    using enum Attestor::Format;
    Tally tally;
    if (query_.want == ImageQuery::Want::blob) {
      co_await check_blob(&tally);
    } else if (attestor_.format == notary && wants_statements()) {
      co_await check_notary_attestations(&tally);
    } else if (attestor_.format == notary) {
      co_await check_referrers(SignedForm::notary, kNotaryType, input_.digest, &tally);
    } else {
      if (attestor_.format != bundle) co_await check_tag(&tally);
      if (attestor_.format != cosign && needs_more(tally)) {
        co_await check_referrers(SignedForm::bundle, kBundleTypes, input_.digest, &tally);
      }
      if (attestor_.reads_referrers && !wants_statements() && needs_more(tally)) {
        co_await check_referrers(SignedForm::signature, kCosignReferrerType, input_.digest, &tally);
      }
    }
    co_return verdict_on(std::move(tally));
  }

 private:
  bool wants_statements() const { return query_.want == ImageQuery::Want::attestations; }
  bool needs_more(const Tally& tally) const {
    return tally.counted.empty() || wants_statements() || input_.checks_every_signature;
  }

  Result<Verdict> verdict_on(Tally tally) const {
    Verdict verdict;
    ImageAnswer& answer = verdict.answer;
    if (input_.repository) answer.digest = input_.digest.text();
    const bool is_unsure = tally.trouble && (tally.counted.empty() || wants_statements());
    if (is_unsure && !is_refusal(*tally.trouble)) return *tally.trouble;
    if (is_unsure) {
      answer.failure = tally.trouble->message();
    } else if (tally.counted.empty()) {
      answer.failure = tally.failure(query_);
    }
    answer.notes = Value::take_array(tally.notes);
    if (!answer.failure.empty()) return verdict;
    std::vector<Value> statements;
    for (const sigstore::Verified& each : tally.counted) {
      if (each.valid_until) {
        verdict.valid_until =
            std::min(*each.valid_until, verdict.valid_until.value_or(Timestamp::max()));
      }
      if (wants_statements() && each.predicate_type() == query_.type) {
        statements.push_back(each.statement);
      }
    }
    answer.statements = Value::take_array(statements);
    answer.signer = join(tally.counted.front().subjects, ", ");
    return verdict;
  }

  Task<> check_blob(Tally* tally) {
    const SignedBlob& blob = query_.blob;
    Value annotations =
        Value::map({{sigstore::kSignatureAnnotation, encode_base64(blob.signature)}});
    if (!blob.certificate.empty()) {
      annotations = annotations.with(sigstore::kCertificateAnnotation, blob.certificate);
    }
    if (!blob.log_entry.empty()) {
      annotations = annotations.with(sigstore::kLogEntryAnnotation, blob.log_entry);
    }
    if (!input_.verifier.cosign)
      co_return tally->add_trouble("signature", fail("Notary signs only images"));
    co_await check_content("signature", {SignedForm::blob, {blob.bytes, annotations}}, tally);
  }

  Task<> check_tag(Tally* tally) {
    const std::string tag = percent_encode(attestor_.tag_prefix) + tag_for(input_.digest) +
                            (wants_statements() ? ".att" : ".sig");
    const std::string name = "tag " + tag;
    const Result<Manifest> manifest = co_await input_.client->manifest(*input_.repository, tag);
    if (!manifest && manifest.error().code() == 404) {
      co_return tally->note(name,
                            attestor_.format == Attestor::Format::cosign
                                ? "there is none; cosign 3's bundles need type: SigstoreBundle"
                                : "there is none");
    }
    if (!manifest) co_return tally->add_trouble(name, manifest.error());
    if (manifest->children.size() > kMaxSignatureLayers) {
      co_return tally->add_trouble(
          name, bad_content(fail("{} has more than {} layers", tag, kMaxSignatureLayers)));
    }
    std::vector<Candidate> candidates;
    for (const Descriptor& layer : manifest->children) {
      candidates.push_back(
          {.form = wants_statements() ? SignedForm::attestation : SignedForm::signature,
           .name = fmt::format(
               "{} {} of {} in the tag {}", wants_statements() ? "attestation" : "signature",
               candidates.size() + 1, manifest->children.size(), tag.substr(tag.size() - 4)),
           .subject = input_.digest,
           .descriptor = layer});
    }
    co_await check_all(std::move(candidates), tally);
  }

  // Those that may have the type. After an error there are none.
  Task<std::vector<Descriptor>> list_referrers(std::string_view type, sigstore::Digest subject,
                                               Tally* tally) {
    const std::string name = "referrers of type " + std::string(type);
    Result<std::vector<Descriptor>> listed =
        co_await input_.client->referrers(*input_.repository, subject);
    if (listed) {
      std::erase_if(*listed, [&](const Descriptor& each) { return !may_have_type(each, type); });
      const auto certain = std::ranges::count(*listed, kNotaryType, &Descriptor::artifact_type);
      opened_referrers_ += listed->size();
      if (opened_referrers_ > kMaxOpenedReferrers) {
        listed =
            bad_content(fail("failed to fetch referrers: too many referrers found, max limit is {}",
                             kMaxOpenedReferrers));
      } else if (std::cmp_greater(certain, kMaxNotarySignatures)) {
        tally->note(name, fmt::format("only the first {} are checked", kMaxNotarySignatures));
        listed->resize(kMaxNotarySignatures);
      }
    }
    if (!listed) tally->add_trouble(name, listed.error());
    if (listed && listed->empty()) tally->note(name, "there are none");
    co_return std::move(listed).value_or(std::vector<Descriptor>());
  }

  Task<> check_referrers(SignedForm form, std::string_view type, sigstore::Digest subject,
                         Tally* tally) {
    const std::vector<Descriptor> listed = co_await list_referrers(type, subject, tally);
    std::vector<Candidate> candidates;
    for (const Descriptor& referrer : listed) {
      candidates.push_back({form, short_name("referrer", referrer), subject, referrer, type});
    }
    co_await check_all(std::move(candidates), tally);
  }

  // It is nothing when the referrer is gone, unreadable or of another type.
  Task<std::optional<Manifest>> open_referrer(Descriptor referrer, std::string_view type,
                                              Tally* tally) {
    const std::string name = short_name("referrer", referrer);
    Result<Manifest> manifest =
        co_await input_.client->manifest(*input_.repository, referrer.digest.text());
    if (!manifest && manifest.error().code() == 404) {
      tally->note(name, "it is listed, but has been deleted");
    } else if (!manifest) {
      tally->add_trouble(name, manifest.error());
    } else if (!manifest->artifact_type().starts_with(type)) {
      tally->note(name, "passed over: its type is " + quote(manifest->artifact_type()));
    } else if (manifest->children.empty() || manifest->children.size() > kMaxSignatureLayers) {
      tally->note(name, fmt::format("passed over: it has {} layers", manifest->children.size()));
    } else {
      co_return *std::move(manifest);
    }
    co_return std::nullopt;
  }

  // A Notary attestation is a referrer that has a signature of its own.
  Task<> check_notary_attestations(Tally* tally) {
    const std::vector<Descriptor> listed =
        co_await list_referrers(query_.type, input_.digest, tally);
    for (const Descriptor& referrer : listed) {
      const std::optional<Manifest> manifest = co_await open_referrer(referrer, query_.type, tally);
      if (!manifest || manifest->artifact_type() != query_.type) continue;
      const std::string name = short_name("referrer", referrer);
      // The signature covers this field, while the registry alone vouches for its list.
      if (manifest->document.at({"subject", "digest"}).as_string() != input_.digest.text()) {
        tally->add(name, fail("the attestation is about another image"), attestor_);
        continue;
      }
      Tally signatures;
      co_await check_referrers(SignedForm::notary, kNotaryType, referrer.digest, &signatures);
      std::vector<sigstore::Verified> signers = std::exchange(signatures.counted, {});
      tally->append(std::move(signatures));
      if (signers.empty()) continue;
      Result<std::string> bytes = co_await fetch_layer(manifest->children.front());
      if (!bytes) co_return tally->add_trouble(name, bytes.error());
      const Result<Value> predicate =
          co_await input_.pool->run(&parse_predicate, *std::move(bytes));
      if (!predicate || manifest->children.size() > 1) {
        co_return tally->add_trouble(name, bad_content(fail("{} is not one layer of JSON", name)));
      }
      signers.front().statement =
          Value::map({{"predicateType", query_.type}, {"predicate", *predicate}});
      tally->add(name, std::move(signers.front()), attestor_);
    }
  }

  // Several are checked at once, but they are tallied in order.
  Task<> check_all(std::vector<Candidate> candidates, Tally* tally) {
    std::vector<Tally> each(candidates.size());
    std::size_t next = 0;
    Scope workers;
    for (std::size_t i = 0; i < std::min(candidates.size(), kSignaturesAtOnce); ++i) {
      workers.spawn(check_in_turn(candidates, each, &next));
    }
    // Once one counts, a slow one is not waited for.
    const auto is_settled = [&](const Tally& one) { return !needs_more(one); };
    while (finished_ < candidates.size() && std::ranges::none_of(each, is_settled)) {
      co_await one_finished_.wait();
    }
    workers.cancel();
    finished_ = 0;
    for (Tally& one : each) tally->append(std::move(one));
  }

  Task<> check_in_turn(std::span<const Candidate> candidates, std::span<Tally> each,
                       std::size_t* next) {
    while (*next < candidates.size()) {
      const std::size_t index = (*next)++;
      co_await check_candidate(&candidates[index], &each[index]);
      if (!needs_more(each[index])) *next = candidates.size();
      ++finished_;
      one_finished_.notify();
    }
  }

  Task<> check_candidate(const Candidate* candidate, Tally* tally) {
    std::vector<Descriptor> layers = {candidate->descriptor};
    Value label = candidate->descriptor.annotations["predicateType"];
    if (!candidate->referrer_type.empty()) {
      std::optional<Manifest> manifest =
          co_await open_referrer(candidate->descriptor, candidate->referrer_type, tally);
      if (!manifest) co_return;
      layers = std::move(manifest->children);
      label = manifest->document.at({"annotations", "dev.sigstore.bundle.predicateType"});
      // Only cosign's older form has several signatures in one manifest.
      if (candidate->form != SignedForm::signature) layers.resize(1);
    }
    for (const Descriptor& layer : layers) {
      // A large SBOM must not fail a policy that asks for provenance. The label is not signed, but
      // whoever can change it can also delete the attestation.
      if (layer.size > kMaxBlobBytes && wants_statements() && !label.as_string().empty() &&
          label.as_string() != query_.type) {
        co_return tally->note(candidate->name, "passed over: it is too large, and is labelled " +
                                                   quote(label.as_string()));
      }
      Result<std::string> bytes = co_await fetch_layer(layer);
      if (!bytes) co_return tally->add_trouble(candidate->name, bytes.error());
      co_await check_content(candidate->name,
                             {.form = candidate->form,
                              .layer = {*std::move(bytes), layer.annotations},
                              .media_type = layer.media_type,
                              .subject = candidate->subject},
                             tally);
    }
  }

  Task<Result<std::string>> fetch_layer(Descriptor layer) {
    if (layer.size <= kMaxBlobBytes) fetched_bytes_ += layer.size;
    if (fetched_bytes_ > kMaxVerifiedBytes) {
      co_return bad_content(
          fail("the signatures are larger than {} MiB in all", kMaxVerifiedBytes >> 20U));
    }
    co_return co_await input_.client->blob(*input_.repository, std::move(layer));
  }

  Task<> check_content(std::string name, SignedContent content, Tally* tally) {
    auto shared = std::make_shared<const SignedContent>(std::move(content));
    Result<sigstore::Verified> outcome =
        co_await input_.pool->run(&verify_content, input_.verifier, shared);
    // As in Kyverno, an ImageValidatingPolicy asks no log unless it names one.
    const bool has_log =
        !attestor_.rekor_url.empty() || attestor_.format != Attestor::Format::cosign_or_bundle;
    if (!outcome && outcome.error().reason() == sigstore::kNeedsLogEntry && has_log) {
      const Result<std::string> question = input_.verifier.cosign->log_query(shared->layer);
      if (!question) co_return tally->add(name, question.error(), attestor_);
      Result<std::string> reply = co_await ask_log(*question);
      if (!reply) co_return tally->add_trouble(name, reply.error().within("Rekor"));
      SignedContent logged = *shared;
      logged.layer.log_reply = *std::move(reply);
      shared = std::make_shared<const SignedContent>(std::move(logged));
      outcome = co_await input_.pool->run(&verify_content, input_.verifier, shared);
    }
    tally->add(name, std::move(outcome), attestor_);
  }

  Task<Result<std::string>> ask_log(std::string question) {
    if (++log_lookups_ > kMaxLogLookups) {
      co_return bad_content(
          fail("more than {} signatures have no log entry attached", kMaxLogLookups));
    }
    const std::string_view base = attestor_.rekor_url.empty() ? kPublicRekor : attestor_.rekor_url;
    KEELSON_CO_TRY(const http::Url url, url_below(base, sigstore::kLogQueryPath));
    KEELSON_CO_TRY(Fetched reply, co_await input_.fetcher->fetch(
                                      {.url = url,
                                       .method = "POST",
                                       .headers = {{"content-type", "application/json"}},
                                       .body = std::move(question),
                                       .max_bytes = kMaxLogReplyBytes}));
    if (!reply.is_success()) co_return fail("unexpected status code {}", reply.status);
    co_return std::move(reply.body);
  }

  VerificationInput input_;
  const ImageQuery& query_;
  const Attestor& attestor_;
  std::size_t opened_referrers_ = 0;
  std::size_t fetched_bytes_ = 0;
  std::size_t log_lookups_ = 0;
  // Of the candidates that check_all() has in hand.
  std::size_t finished_ = 0;
  Signal one_finished_;
};

}  // namespace

Task<Result<Verdict>> verify(VerificationInput input) {
  Verification verification(std::move(input));
  co_return co_await verification.run();
}

}  // namespace keelson::policy::registry
