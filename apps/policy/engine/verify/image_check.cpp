#include "apps/policy/engine/verify/image_check.h"

#include <algorithm>

#include "keelson/base/text.h"

#include "apps/policy/engine/classic/match.h"
#include "apps/policy/engine/rewrite.h"
#include "apps/policy/engine/verify/attestor_set.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {
namespace {

Value set_of_one(const Value& entry) { return Value::map({{"entries", Value::array({entry})}}); }

// The set that the deprecated `key`, `issuer` and `subject` stand for, or null.
Result<Value> short_form_set(const Field& item) {
  const bool is_keyless = !item["issuer"].text().empty() || !item["subject"].text().empty();
  if (!item["key"].text().empty()) {
    if (is_keyless) return item["key"].fault("cannot be used with issuer or subject");
    KEELSON_CHECK(check_key(item["key"]));
    return set_of_one(Value().with({"keys", "publicKeys"}, item["key"].value()));
  }
  if (!is_keyless) return Value();
  return set_of_one(Value()
                        .with({"keyless", "issuer"}, item["issuer"].value())
                        .with({"keyless", "subject"}, item["subject"].value()));
}

Result<> check_notary_sets(const Field& sets) {
  for (const Field& set : sets.items()) {
    for (const Field& entry : set["entries"].items()) {
      if (entry["keys"]) return entry.fault("Keys field is not allowed for type notary");
      if (entry["keyless"]) return entry.fault("Keyless field is not allowed for type notary");
      if (const Field nested = entry["attestor"]) {
        KEELSON_CHECK(check_notary_sets(nested.holding(Value::array({nested.value()}))));
      }
    }
  }
  return {};
}

Result<> check_signers(const Field& sets, const Field& item) {
  KEELSON_CHECK(check_attestor_sets(sets));
  return item["type"].text() == "Notary" ? check_notary_sets(sets) : Result<>();
}

Result<Value> plain_attestation(const Field& attestation, const Field& item,
                                const Value& short_form) {
  Value plain = attestation.value().without("conditions");
  if (plain["type"].as_string().empty()) plain = plain.with("type", plain["predicateType"]);
  if (plain["type"].as_string().empty()) return attestation["type"].fault("is required");
  if (!short_form.is_null())
    plain = plain.with("attestors", plain["attestors"].appended(short_form));
  KEELSON_CHECK(check_signers(attestation["attestors"].holding(plain["attestors"]), item));
  if (plain["attestors"].size() > 0) return plain;
  if (item["type"].text() == "Notary") return attestation["attestors"].fault("is required");
  // As in Kyverno, anyone to whom Fulcio gave a certificate will do.
  const Value anyone = Value().with({"keyless", "ctlog", "ignoreSCT"}, true);
  return plain.with("attestors", Value::array({set_of_one(anyone)}));
}

Attestor::Format format_of(std::string_view type) {
  if (type == "Notary") return Attestor::Format::notary;
  return type == "SigstoreBundle" ? Attestor::Format::bundle : Attestor::Format::cosign;
}

}  // namespace

Result<ImageCheck> ImageCheck::compile(const Field& item) {
  ImageCheck check;
  check.references_ = item["imageReferences"].texts();
  if (!item["image"].text().empty()) check.references_.push_back(item["image"].text());
  if (check.references_.empty()) return item.fault("An image reference is required");
  if (std::ranges::any_of(check.references_, [](const auto& one) { return one.contains("{{"); })) {
    return item.fault("should not have variables in image reference section");
  }
  KEELSON_TRY(const Value short_form, short_form_set(item));
  Value written = item.value().without("validate");
  std::vector<Value> attestations;
  for (const Field& attestation : item["attestations"].items()) {
    KEELSON_TRY(Value plain, plain_attestation(attestation, item, short_form));
    attestations.push_back(std::move(plain));
    KEELSON_TRY(auto conditions,
                compile_each<Conditions>(attestation["conditions"], Conditions::compile));
    check.conditions_.push_back(std::move(conditions));
  }
  if (attestations.empty() && !short_form.is_null()) {
    written = written.with("attestors", written["attestors"].appended(short_form));
  }
  KEELSON_CHECK(check_signers(item["attestors"].holding(written["attestors"]), item));
  if (const Field deny = item["validate"]["deny"]) {
    if (attestations.empty()) return deny.fault("can only be used with attestations");
    KEELSON_TRY(check.deny_, Conditions::compile(deny["conditions"]));
    check.deny_message_ = item["validate"]["message"].text();
  }
  check.written_ = written.with("attestations", Value::take_array(attestations));
  KEELSON_TRY(check.template_, item.blame(Template::compile_plain(check.written_)));
  return check;
}

bool ImageCheck::has_signers() const {
  return written_["attestors"].size() + written_["attestations"].size() > 0;
}

bool ImageCheck::matches(const ImageReference& image) const {
  return any_wildcard_match(references_, image.reference()) ||
         (!image.tag.empty() && any_wildcard_match(references_, image.reference_with_tag()));
}

Result<ImageCheck::Run> ImageCheck::Run::start(const ImageCheck& check, Variables& variables,
                                               ImageLookup& lookup) {
  KEELSON_TRY(Value item, render_attestors(check.template_, check.written_, variables));
  return Run(check, variables, lookup, std::move(item));
}

ImageQuery ImageCheck::Run::query_for(const FoundImage& image) const {
  ImageQuery query{.image = image.parts->reference(),
                   .credentials = credentials_of(item_["imageRegistryCredentials"]),
                   .uses_cache = item_["useCache"].as_bool(true),
                   .attestor = {.format = format_of(item_["type"].as_string()),
                                .roots = std::string(item_["roots"].as_string()),
                                .extensions = texts_by_key(item_["additionalExtensions"]),
                                .annotations = texts_by_key(item_["annotations"]),
                                .repository = std::string(item_["repository"].as_string()),
                                .reads_referrers = item_["cosignOCI11"].as_bool()}};
  // A name with a slash in it would reach into another namespace.
  const std::string& ns = variables_.request().ns;
  for (const std::string& name : image.pull_secrets) {
    if (ns.empty() || name.empty() || !is_path_step(name)) continue;
    query.credentials.pod_secrets.push_back(fmt::format("{}/{}", ns, name));
  }
  return query;
}

Result<std::string> ImageCheck::Run::digest(const FoundImage& image) {
  return lookup_.digest(query_for(image));
}

bool ImageCheck::Run::skips(const FoundImage& image, bool asks_for_tag) {
  const auto is_listed = [&](const std::string& text) {
    return std::ranges::any_of(item_["skipImageReferences"].items(), [&](const Value& pattern) {
      return wildcard_match(pattern.as_string(), text);
    });
  };
  const ImageReference& parts = *image.parts;
  if (item_["skipImageReferences"].size() == 0) return false;
  if (is_listed(parts.reference())) return true;
  if (!asks_for_tag || parts.tag.empty() || !is_listed(parts.reference_with_tag())) return false;
  ImageQuery query = query_for(image);
  query.image = parts.reference_with_tag();
  return lookup_.digest(query).value_or("") == parts.digest;
}

std::optional<Outcome> ImageCheck::Run::verify(const FoundImage& image, bool asks_for_tag) {
  if (!check_.has_signers()) return std::nullopt;
  if (skips(image, asks_for_tag)) return skipped_image(variables_.evaluation(), *image.parts);
  const ImageQuery common = query_for(image);
  if (const Result<> verified = verify_signatures(common); !verified) {
    return Outcome{
        verified.error().reason() == kNotVerified ? Status::fail : Status::error,
        fmt::format("failed to verify image {}: {}", common.image, verified.error().message())};
  }
  if (check_.conditions_.empty()) {
    return Outcome{Status::pass, "verified image signatures for " + common.image};
  }
  // Kyverno's messages have the digest only once a signature or a bundle has told it.
  ImageReference named = *image.parts;
  if (item_["attestors"].size() > 0 || common.attestor.format != Attestor::Format::cosign) {
    named.digest = digest(image).value_or("");
  }
  const Variables::Block block(variables_);
  variables_.bind("image", image_variable(image), true);
  for (std::size_t i = 0; i < check_.conditions_.size(); ++i) {
    const Result<> verified = verify_attestation(i, common, named.reference());
    if (verified) continue;
    // As in Kyverno, an attestation that cannot be fetched is one that is missing.
    const bool has_asked = verified.error().reason() != kNoRegistry;
    return Outcome{has_asked ? Status::fail : Status::error, verified.error().message()};
  }
  if (check_.deny_) return validate();
  return Outcome{Status::pass, "verified image attestations for " + named.reference()};
}

Result<> ImageCheck::Run::verify_signatures(const ImageQuery& common) {
  const auto check = [&](const AttestorEntry& entry) -> Result<> {
    ImageQuery query = common;
    query.want = ImageQuery::Want::signatures;
    query.attestor = entry.attestor;
    variables_.evaluation().explain("  signatures of {} for {}", common.image, entry.path);
    const Result<ImageAnswer> answer = lookup_.ask(std::move(query));
    return answer ? Result<>() : answer.error().within(entry.path);
  };
  // A set that fails decides, even after one that could not be checked.
  Result<> verified;
  const Value& sets = item_["attestors"];
  for (std::size_t i = 0; i < sets.size(); ++i) {
    const Tally tally =
        tally_attestors(sets[i], fmt::format(".attestors[{}]", i), common.attestor, check);
    if (tally.holds()) continue;
    if (tally.error().reason() == kNotVerified) return tally.error();
    if (verified) verified = tally.error();
  }
  return verified;
}

Result<> ImageCheck::Run::verify_attestation(std::size_t index, const ImageQuery& common,
                                             const std::string& image) {
  const Value& attestation = item_["attestations"][index];
  const std::string type(attestation["type"].as_string());
  const auto check = [&](const AttestorEntry& entry) -> Result<> {
    ImageQuery query = common;
    query.want = ImageQuery::Want::attestations;
    query.attestor = entry.attestor;
    query.type = type;
    variables_.evaluation().explain("  attestations of {} for {}", common.image, entry.path);
    KEELSON_TRY(const ImageAnswer answer, lookup_.ask(std::move(query)));
    const Result<> met = test_statements(index, answer.statements, image);
    return met ? met : not_verified(met.error().within(entry.path).message());
  };
  for (std::size_t i = 0; i < attestation["attestors"].size(); ++i) {
    const Tally tally = tally_attestors(attestation["attestors"][i],
                                        fmt::format(".attestations[{}].attestors[{}]", index, i),
                                        common.attestor, check);
    if (tally.holds()) continue;
    return tally.error().within(
        fmt::format("image attestations verification failed, verifiedCount: {}, requiredCount: {}, "
                    "error",
                    tally.verified, tally.required));
  }
  return {};
}

// Every statement of the type must meet the conditions, which read the predicate's own fields.
Result<> ImageCheck::Run::test_statements(std::size_t index, const Value& statements,
                                          const std::string& image) {
  const Value& attestation = item_["attestations"][index];
  const std::string_view type = attestation["type"].as_string();
  std::optional<Value> first;
  for (const Value& statement : statements.items()) {
    if (statement["predicateType"].as_string() != type) continue;
    const Value& predicate = statement["predicate"];
    if (!first) first = predicate;
    if (check_.conditions_[index].empty()) continue;
    if (!predicate.is_map()) return fail("failed to check attestations: the predicate is no map");
    const Variables::Block block(variables_);
    KEELSON_CHECK(variables_.evaluation().step(predicate.size()));
    for (const Member& field : predicate.members()) {
      // A signer cannot say what the request was, or which image is meant.
      if (field.name() == "request") continue;
      const Value* own =
          field.name() == "image" ? variables_.find("image").value_or(nullptr) : nullptr;
      variables_.bind(
          std::string(field.name()),
          own != nullptr && field.value.is_map() ? overlay(field.value, *own) : field.value, true);
    }
    for (const Conditions& conditions : check_.conditions_[index]) {
      const auto verdict = conditions.evaluate(variables_);
      if (!verdict) return verdict.error().within("failed to check attestations");
      if (verdict->holds) continue;
      return fail("attestation checks failed for {} and predicate {}: {}", image, type,
                  render_message(verdict->message, variables_));
    }
  }
  // Tools match on Kyverno's spelling.
  if (!first) return fail("attestions not found for predicate type {}", type);
  if (const std::string_view name = attestation["name"].as_string(); !name.empty()) {
    variables_.bind(std::string(name), *first, true);
  }
  return {};
}

Outcome ImageCheck::Run::validate() {
  const auto failure = [](std::string_view why) {
    return Outcome{Status::fail, fmt::format("validation in verifyImages failed: {}", why)};
  };
  const auto verdict = check_.deny_->evaluate(variables_);
  if (!verdict) return failure(verdict.error().within("failed to check deny conditions").message());
  if (!verdict->holds) {
    return {Status::pass, fmt::format("verifyImages validation is passed in {} rule",
                                      variables_.evaluation().rule().name())};
  }
  const std::string message = join_messages(check_.deny_message_, verdict->message);
  return failure(message.empty() ? "validation error: imageVerify  failed"
                                 : render_message(message, variables_));
}

Outcome skipped_image(const Evaluation& evaluation, const ImageReference& image) {
  return {Status::skip,
          fmt::format("skipping image reference image {}, policy {} ruleName {}", image.reference(),
                      evaluation.policy().name, evaluation.rule().name())};
}

}  // namespace keelson::policy
