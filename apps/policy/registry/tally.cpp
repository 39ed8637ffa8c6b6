#include "apps/policy/registry/tally.h"

#include <algorithm>

#include "keelson/base/text.h"

namespace keelson::policy::registry {
namespace {

constexpr std::string_view kAnnotationMismatch = "AnnotationMismatch";
constexpr std::size_t kMaxReasonsShown = 5;

Result<> check_annotations(const sigstore::Verified& verified, const Attestor& attestor) {
  for (const auto& [key, wanted] : attestor.annotations) {
    const Value& found = verified.annotations[key];
    if (found.is_string() && found.as_string() == wanted) continue;
    return Error(
        fmt::format("its annotation {} is {}, not {}", quote(key),
                    found.is_string() ? quote(found.as_string()) : "missing", quote(wanted)),
        kAnnotationMismatch);
  }
  return {};
}

std::string describe_signer(const sigstore::Verified& verified) {
  std::string text = verified.subjects.empty()
                         ? "signed with the key"
                         : "signed by " + quote(join(verified.subjects, ", "));
  if (!verified.issuer.empty()) text += " of " + quote(verified.issuer);
  if (verified.signed_at) text += " at " + format_timestamp(*verified.signed_at);
  if (verified.log_index) text += fmt::format(", log entry {}", *verified.log_index);
  if (!verified.statement.is_null()) text += ", of type " + quote(verified.predicate_type());
  return text;
}

// Those with this reason, or with "" all. A hundred signatures by one stranger are told once.
std::string distinct_messages(const std::vector<Error>& errors, std::string_view reason) {
  std::vector<std::string> messages;
  for (const Error& error : errors) {
    if (!reason.empty() && error.reason() != reason) continue;
    if (messages.size() < kMaxReasonsShown && std::ranges::count(messages, error.message()) == 0) {
      messages.push_back(error.message());
    }
  }
  return join(messages, "; ");
}

}  // namespace

void Tally::add(std::string_view name, Result<sigstore::Verified> outcome,
                const Attestor& attestor) {
  const Result<> counts = outcome ? check_annotations(*outcome, attestor) : outcome.error();
  if (counts) {
    note(name, "verified: " + describe_signer(*outcome));
    counted.push_back(*std::move(outcome));
  } else {
    note(name, "does not count: " + counts.error().message());
    rejections.push_back(counts.error());
  }
}

void Tally::add_trouble(std::string_view name, const Error& error) {
  note(name, "cannot be checked: " + error.message());
  if (!trouble) trouble = error;
}

void Tally::note(std::string_view name, std::string_view text) {
  notes.emplace_back(fmt::format("{}: {}", name, text));
}

void Tally::append(Tally other) {
  std::ranges::move(other.counted, std::back_inserter(counted));
  std::ranges::move(other.rejections, std::back_inserter(rejections));
  std::ranges::move(other.notes, std::back_inserter(notes));
  if (!trouble) trouble = std::move(other.trouble);
}

std::string Tally::failure(const ImageQuery& query) const {
  const bool attests = query.want == ImageQuery::Want::attestations;
  std::string reasons = distinct_messages(rejections, "");
  const std::string tail = reasons.empty() ? "" : ": " + reasons;
  if (query.want == ImageQuery::Want::blob) return reasons;
  if (query.attestor.format == Attestor::Format::notary) {
    if (attests) {
      return fmt::format("no matching attestations found for image {} with type {}{}", query.image,
                         query.type, tail);
    }
    return fmt::format("failed to verify {}: {}", query.image,
                       reasons.empty() ? fmt::format("no signature is associated with {}, make "
                                                     "sure the artifact was signed successfully",
                                                     quote(query.image))
                                       : "signature verification failed" + tail);
  }
  if (!distinct_messages(rejections, kAnnotationMismatch).empty()) {
    return "no signature matched the required annotations";
  }
  if (query.attestor.format == Attestor::Format::bundle) {
    return "sigstore bundle verification failed: no matching signatures found" + tail;
  }
  std::string strangers = distinct_messages(rejections, sigstore::kIdentityMismatch);
  if (!strangers.empty()) return strangers;
  if (attests) return "no matching attestations" + tail;
  return reasons.empty() ? "no signatures found" : "no matching signatures" + tail;
}

}  // namespace keelson::policy::registry
