#include "apps/policy/sigstore/inclusion.h"

#include "keelson/base/text.h"

namespace keelson::policy::sigstore {
namespace {

constexpr std::size_t kMaxCheckpointBytes = 64U << 10U;
constexpr std::size_t kTreeHashBytes = 32;
constexpr std::size_t kKeyHintBytes = 4;

Result<> check_merkle_path(std::string_view body, const InclusionProof& proof) {
  if (proof.index >= proof.tree_size) return Error("the inclusion proof's index is past its tree");
  std::string hash = Digest::of('\0' + std::string(body)).bytes;
  auto sibling = proof.hashes.begin();
  // The node's place in its level of the tree, and the last place in that level.
  for (std::int64_t place = proof.index, last = proof.tree_size - 1; last > 0;
       place /= 2, last /= 2) {
    const bool is_right = place % 2 == 1;
    if (!is_right && place == last) continue;
    if (sibling == proof.hashes.end() || sibling->size() != kTreeHashBytes) {
      return Error("the inclusion proof lacks a hash");
    }
    hash = Digest::of('\1' + (is_right ? *sibling + hash : hash + *sibling)).bytes;
    ++sibling;
  }
  if (sibling != proof.hashes.end()) return Error("the inclusion proof has too many hashes");
  if (hash != proof.root_hash) return Error("the inclusion proof does not lead to its root hash");
  return {};
}

// Each line is an em dash, a name, and base64 of a key hint and a signature. Witnesses add lines
// of their own, which are skipped.
Result<> check_note_signature(std::string_view text, std::string_view lines, const TrustedLog& log,
                              std::string_view name) {
  if (!lines.ends_with('\n')) return Error("the checkpoint has no signature");
  lines.remove_suffix(1);
  std::string signature;
  for (const std::string_view line : split(lines, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    const std::string bytes = decode_base64(words.back()).value_or("");
    if (words.size() != 3 || words[0] != "\u2014" || bytes.size() <= kKeyHintBytes) {
      return Error("a signature line of the checkpoint is malformed");
    }
    if (signature.empty() && bytes.starts_with(log.id.substr(0, kKeyHintBytes)) &&
        (name.empty() || words[1] == name)) {
      signature = bytes.substr(kKeyHintBytes);
    }
  }
  if (signature.empty()) return Error("the checkpoint has no signature from the entry's log");
  if (!log.signed_this(text, signature)) return Error("the checkpoint's signature is invalid");
  return {};
}

bool is_address_of(const TrustedLog& log, std::string_view origin) {
  const std::string_view address = log.address;
  return address.empty() || origin == address ||
         origin == address.substr(0, address.find_first_of(":/"));
}

}  // namespace

Result<> check_inclusion(std::string_view body, const InclusionProof& proof, const TrustedLog& log,
                         bool named_by_address) {
  KEELSON_CHECK(check_merkle_path(body, proof));
  const std::string_view note = proof.checkpoint;
  if (note.empty()) return Error("the inclusion proof has no checkpoint");
  if (note.size() > kMaxCheckpointBytes) return Error("the checkpoint is larger than 64 KiB");
  const std::size_t gap = note.rfind("\n\n");
  if (gap == std::string_view::npos) return Error("the checkpoint has no signature");
  const std::vector<std::string_view> lines = split(note.substr(0, gap), '\n');
  if (lines.size() < 3 || lines[0].empty()) {
    return Error("the checkpoint lacks its origin, size or root hash");
  }
  KEELSON_CHECK(check_note_signature(note.substr(0, gap + 1), note.substr(gap + 2), log,
                                     named_by_address ? lines[0] : ""));
  if (named_by_address && !is_address_of(log, lines[0])) {
    return fail("the checkpoint is from {}, and not from the entry's log", quote(lines[0]));
  }
  if (lines[1] != std::to_string(proof.tree_size) || lines[2] != encode_base64(proof.root_hash)) {
    return Error("the checkpoint is for another tree than the inclusion proof");
  }
  return {};
}

}  // namespace keelson::policy::sigstore
