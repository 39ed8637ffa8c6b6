#include "apps/policy/engine/pattern/pattern.h"

#include <algorithm>
#include <map>
#include <vector>

#include "keelson/base/result.h"
#include "keelson/base/text.h"

#include "apps/policy/engine/go_text.h"
#include "apps/policy/engine/pattern/anchor.h"
#include "apps/policy/engine/pattern/scalar_pattern.h"
#include "apps/policy/engine/wildcard.h"

namespace keelson::policy {

struct Pattern::Node {
  Value source;
  ScalarPattern scalar;
  // An array's items, or a map's members in the order in which they are checked.
  std::vector<Node> children;
  // How many of a map's children are anchors that decide whether the others are looked at.
  std::size_t guards = 0;
  bool holds_anchor = false;

  // As a member of a map.
  std::string key;
  AnchorKind anchor = AnchorKind::none;
  bool key_is_wildcard = false;
};

namespace {

using PatternNode = Pattern::Node;

// Keys may hold wildcards only in the labels and annotations of some metadata.
enum class PatternPlace : std::uint8_t { elsewhere, metadata, labels };

PatternPlace place_of(std::string_view key, PatternPlace parent) {
  if (parent == PatternPlace::metadata && (key == "labels" || key == "annotations")) {
    return PatternPlace::labels;
  }
  return key == "metadata" ? PatternPlace::metadata : PatternPlace::elsewhere;
}

bool is_guard(const PatternNode& node) {
  return node.anchor != AnchorKind::none && node.anchor != AnchorKind::global;
}

// Kyverno's order, which decides the path that a failure names and whether a skip comes first.
void order_members(PatternNode& map) {
  auto& members = map.children;
  const auto rest = std::stable_partition(members.begin(), members.end(), is_guard);
  const auto plain = std::stable_partition(rest, members.end(), [](const PatternNode& member) {
    return member.holds_anchor || member.anchor == AnchorKind::global;
  });
  std::reverse(rest, plain);
  map.guards = static_cast<std::size_t>(rest - members.begin());
}

PatternNode compile_pattern(const Value& pattern, PatternPlace place) {
  PatternNode node{.source = pattern};
  if (!pattern.is_map() && !pattern.is_array()) node.scalar = ScalarPattern(pattern);
  for (const Value& item : pattern.items()) {
    node.children.push_back(compile_pattern(item, PatternPlace::elsewhere));
  }
  for (const Member& member : pattern.members()) {
    Anchor anchor = parse_anchor(member.name());
    if (anchor.kind == AnchorKind::add_if_absent) anchor = {.key = member.name()};
    PatternNode child = compile_pattern(member.value, place_of(anchor.key, place));
    child.key = anchor.key;
    child.anchor = anchor.kind;
    child.key_is_wildcard = place == PatternPlace::labels && has_wildcard(anchor.key);
    node.children.push_back(std::move(child));
  }
  node.holds_anchor = std::ranges::any_of(node.children, [](const PatternNode& child) {
    return child.holds_anchor || child.anchor != AnchorKind::none;
  });
  if (pattern.is_map()) order_members(node);
  return node;
}

// A member of the document, or the place where one is missing.
struct FoundMember {
  std::string_view key;
  const Value* value;
};

FoundMember find_member(const PatternNode& member, const Value& map) {
  if (!member.key_is_wildcard) return {member.key, map.find(member.key)};
  for (const Member& candidate : map.members()) {
    if (wildcard_match(member.key, candidate.name())) return {candidate.name(), &candidate.value};
  }
  return {member.key, nullptr};
}

// Most documents match, so a first walk builds no text, and a second one explains a mismatch.
class PatternWalk {
 public:
  using Outcome = PatternMatch::Outcome;

  explicit PatternWalk(bool explain) : explain_(explain) {}

  Outcome element(const PatternNode& node, const Value& value) {
    if (node.source.is_map()) return map(node, value);
    if (node.source.is_array()) return array(node, value);
    const bool fits =
        value.is_array() ? std::ranges::all_of(
                               value.items(), [&](auto& item) { return node.scalar.matches(item); })
                         : node.scalar.matches(value);
    if (fits) return Outcome::matched;
    return mismatch([&] {
      return fmt::format("resource value '{}' does not match '{}' at path {}", go_print(value),
                         go_print(node.source), path_);
    });
  }

  PatternMatch conclusion(Outcome outcome) && {
    PatternMatch match{outcome, std::move(failed_path_), std::move(reason_)};
    const bool anchor_never_seen =
        std::ranges::any_of(anchors_seen_, [](const auto& seen) { return !seen.second; });
    if (match.skipped() || (anchor_never_seen && !forbidden_key_)) match.path.clear();
    return match;
  }

 private:
  // Parts that are skipped do not affect the result, unless all of them are.
  struct Tally {
    bool applied = false;
    Outcome skip = Outcome::matched;
    std::string reasons;
  };

  bool count(Tally& tally, Outcome outcome) const {
    if (outcome == Outcome::mismatched) return false;
    if (outcome == Outcome::matched) {
      tally.applied = true;
    } else {
      tally.skip = std::max(tally.skip, outcome);
      if (explain_) tally.reasons.append(tally.reasons.empty() ? "" : "; ").append(reason_);
    }
    return true;
  }

  Outcome total(Tally& tally) {
    if (tally.applied || tally.skip == Outcome::matched) return Outcome::matched;
    reason_ = std::move(tally.reasons);
    own_skip_ = false;
    return tally.skip;
  }

  Outcome mismatch(auto describe) {
    if (explain_) {
      reason_ = describe();
      failed_path_ = path_;
      forbidden_key_ = false;
    }
    return Outcome::mismatched;
  }

  Outcome below(std::string_view step, auto visit) {
    if (!explain_) return visit();
    const std::size_t length = path_.size();
    path_.append(step).append("/");
    const Outcome outcome = visit();
    path_.resize(length);
    return outcome;
  }

  Outcome item(const PatternNode& node, const Value& list, std::size_t index) {
    if (!explain_) return element(node, list[index]);
    return below(std::to_string(index), [&] { return element(node, list[index]); });
  }

  Outcome array(const PatternNode& node, const Value& value) {
    if (!value.is_array()) {
      return mismatch([&] {
        return fmt::format(
            "validation rule failed at path {}, resource does not satisfy the expected overlay "
            "pattern",
            path_);
      });
    }
    if (node.children.empty()) return mismatch([] { return "pattern Array empty"; });
    const PatternNode& first = node.children.front();
    if (!first.source.is_map() && !first.source.is_array()) return element(first, value);
    const bool by_position = first.source.is_array();
    if (by_position && value.size() < node.children.size()) return too_short(node, value);
    Tally tally;
    for (std::size_t i = 0; i < (by_position ? node.children.size() : value.size()); ++i) {
      if (!count(tally, item(by_position ? node.children[i] : first, value, i))) {
        return Outcome::mismatched;
      }
    }
    return total(tally);
  }

  Outcome too_short(const PatternNode& node, const Value& value) {
    mismatch([&] {
      return fmt::format(
          "validate Array failed, array length mismatch, resource Array len is {} and pattern "
          "Array len is {}",
          value.size(), node.children.size());
    });
    failed_path_.clear();
    return Outcome::mismatched;
  }

  Outcome map(const PatternNode& node, const Value& value) {
    if (!value.is_map()) {
      return mismatch([&] {
        return fmt::format(
            "pattern and resource have different structures. Path: {}. Expected {}, found {}",
            path_, go_type(node.source), go_type(value));
      });
    }
    const std::span<const PatternNode> members = node.children;
    if (explain_) note_anchors(members.first(node.guards), value);
    const Outcome guarded = guards(members.first(node.guards), value);
    if (guarded != Outcome::matched) return guarded;
    for (const PatternNode& other : members.subspan(node.guards)) {
      if (const Outcome outcome = member(other, value); outcome != Outcome::matched) return outcome;
    }
    return Outcome::matched;
  }

  // A map's own unmet condition skips it, whatever its other anchors say.
  Outcome guards(std::span<const PatternNode> anchors, const Value& value) {
    Tally tally;
    bool unmet = false;
    for (const PatternNode& anchor : anchors) {
      const Outcome outcome = member(anchor, value);
      if (!count(tally, outcome) && !unmet) return Outcome::mismatched;
      unmet = unmet || (outcome >= Outcome::condition_unmet && own_skip_);
    }
    tally.applied = tally.applied && !unmet;
    return total(tally);
  }

  void note_anchors(std::span<const PatternNode> guards, const Value& value) {
    for (const PatternNode& guard : guards) {
      if (guard.anchor != AnchorKind::condition && guard.anchor != AnchorKind::existence) continue;
      anchors_seen_[{guard.anchor, guard.key}] |= find_member(guard, value).value != nullptr;
    }
  }

  Outcome member(const PatternNode& node, const Value& map) {
    const FoundMember found = find_member(node, map);
    if (node.anchor == AnchorKind::none) return required(node, found);
    if (found.value != nullptr)
      return below(found.key, [&] { return anchored(node, *found.value); });
    if (node.anchor != AnchorKind::condition) return Outcome::matched;
    own_skip_ = true;
    if (explain_) {
      reason_ = "conditional anchor mismatch: conditional anchor key doesn't exist in the resource";
    }
    return Outcome::condition_unmet;
  }

  Outcome required(const PatternNode& node, const FoundMember& found) {
    const Value missing;
    const Value& value = found.value != nullptr ? *found.value : missing;
    if (node.source.as_string() != "*")
      return below(found.key, [&] { return element(node, value); });
    if (!value.is_null()) return Outcome::matched;
    return mismatch([&] { return fmt::format("{}/{} not found", path_, found.key); });
  }

  Outcome anchored(const PatternNode& node, const Value& value) {
    if (node.anchor == AnchorKind::existence) return existence(node, value);
    if (node.anchor == AnchorKind::negation) {
      mismatch([&] {
        return fmt::format("negation anchor matched in resource: {} is not allowed", path_);
      });
      forbidden_key_ = true;
      return Outcome::mismatched;
    }
    const Outcome outcome = element(node, value);
    if (outcome == Outcome::matched || node.anchor == AnchorKind::equality) return outcome;
    const bool global = node.anchor == AnchorKind::global;
    own_skip_ = true;
    if (explain_) {
      reason_.insert(0, global ? "global anchor mismatch: " : "conditional anchor mismatch: ");
    }
    return global ? Outcome::global_unmet : Outcome::condition_unmet;
  }

  Outcome existence(const PatternNode& node, const Value& list) {
    if (!list.is_array()) {
      return mismatch([&] {
        return fmt::format(
            "invalid resource type {}: Existence ^ () anchor can be used only on list/array type "
            "resource",
            go_type(list));
      });
    }
    if (!node.source.is_array() || !std::ranges::all_of(node.source.items(), &Value::is_map)) {
      return mismatch([] { return "the pattern of an existence anchor must be a list of maps"; });
    }
    for (const PatternNode& wanted : node.children) {
      std::size_t i = 0;
      while (i < list.size() && item(wanted, list, i) != Outcome::matched) ++i;
      if (i == list.size()) {
        return mismatch([&] { return "existence anchor validation failed at path " + path_; });
      }
    }
    return Outcome::matched;
  }

  bool explain_;
  bool forbidden_key_ = false;
  // Whether the last skip came from a single anchor, and not from all the parts of a map or a list
  // being skipped.
  bool own_skip_ = false;
  std::string path_ = "/";
  std::string failed_path_;
  std::string reason_;
  std::map<std::pair<AnchorKind, std::string_view>, bool> anchors_seen_;
};

}  // namespace

Pattern::Pattern(const Value& pattern)
    : root_(std::make_shared<const Node>(compile_pattern(pattern, PatternPlace::elsewhere))) {}

PatternMatch Pattern::match(const Value& document) const {
  if (PatternWalk(false).element(*root_, document) == PatternMatch::Outcome::matched) return {};
  PatternWalk walk(true);
  const PatternMatch::Outcome outcome = walk.element(*root_, document);
  return std::move(walk).conclusion(outcome);
}

}  // namespace keelson::policy
