#include "apps/policy/engine/pattern/anchor.h"

#include "keelson/base/text.h"

namespace keelson::policy {
namespace {

AnchorKind anchor_kind(char mark) {
  switch (mark) {
    case '(':
      return AnchorKind::condition;
    case '<':
      return AnchorKind::global;
    case 'X':
      return AnchorKind::negation;
    case '+':
      return AnchorKind::add_if_absent;
    case '=':
      return AnchorKind::equality;
    case '^':
      return AnchorKind::existence;
    default:
      return AnchorKind::none;
  }
}

}  // namespace

Anchor parse_anchor(std::string_view text) {
  std::string_view rest = trim(text);
  if (!rest.ends_with(')')) return {.key = text};
  const AnchorKind kind = anchor_kind(rest.front());
  if (kind != AnchorKind::condition) rest.remove_prefix(1);
  if (kind == AnchorKind::none || rest.size() < 3 || rest.front() != '(') return {.key = text};
  return {.kind = kind, .key = rest.substr(1, rest.size() - 2)};
}

}  // namespace keelson::policy
