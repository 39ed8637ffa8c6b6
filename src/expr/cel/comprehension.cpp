#include "src/expr/cel/operators.h"
#include "src/expr/cel/tree.h"

namespace keelson::cel {

Result<Datum> Evaluator::comprehend(const Node& node) {
  KEELSON_TRY(const Datum range, run(node.children[0]));
  if (!range.is(Kind::list) && (!range.is(Kind::map) || node.op == Op::sort_by)) {
    return no_such_overload(node.name, {&range, 1});
  }
  if (node.op == Op::all || node.op == Op::exists) return quantify(node, range);
  return node.op == Op::exists_one ? count_one(node, range) : transform(node, range);
}

// Sets the macro's variables for one turn. A single variable takes a list's item or a map's key.
Result<> Evaluator::enter(const Node& node, const Datum& range, std::size_t position) {
  if (range.is(Kind::map)) {
    locals_[node.slot] = range.key_at(position);
  } else {
    locals_[node.slot] = node.two_variables ? Datum(position) : range.at(position);
  }
  if (node.two_variables) locals_[node.slot + 1] = range.at(position);
  return charge(activation_, 1);
}

// Evaluates all() or exists(), with the handling of errors of a chain of `&&` or `||`.
Result<Datum> Evaluator::quantify(const Node& node, const Datum& range) {
  const bool deciding = node.op == Op::exists;
  std::optional<Error> failure;
  for (std::size_t i = 0; i < range.size(); ++i) {
    KEELSON_CHECK(enter(node, range, i));
    const auto holds = condition(node.children[1]);
    if (holds) {
      if (*holds == deciding) return answer(deciding);
    } else if (!can_be_absorbed(holds.error())) {
      return holds.error();
    } else if (!failure) {
      failure = holds.error();
    }
  }
  return failure ? *failure : answer(!deciding);
}

Result<Datum> Evaluator::count_one(const Node& node, const Datum& range) {
  std::size_t count = 0;
  for (std::size_t i = 0; i < range.size(); ++i) {
    KEELSON_CHECK(enter(node, range, i));
    KEELSON_TRY(const bool holds, condition(node.children[1]));
    if (holds) ++count;
  }
  return answer(count == 1);
}

Result<Datum> Evaluator::transform(const Node& node, const Datum& range) {
  std::vector<Datum> items;
  std::vector<Datum::Entry> entries;
  for (std::size_t i = 0; i < range.size(); ++i) {
    KEELSON_CHECK(enter(node, range, i));
    if (node.children.size() == 3) {
      KEELSON_TRY(const bool wanted, condition(node.children[1]));
      if (!wanted) continue;
    }
    KEELSON_TRY(Datum result, run(node.children.back()));
    // A result that is used as a key is charged by its size, since sorting reads it. Other results
    // are only shared, not copied.
    const bool keyed = node.op == Op::transform_entries || node.op == Op::sort_by;
    KEELSON_CHECK(charge_bytes(
        sizeof(Datum) + (keyed ? result.weight() + (result.size() * sizeof(Datum::Entry)) : 0)));
    if (node.op == Op::transform_map) {
      entries.emplace_back(locals_[node.slot], std::move(result));
    } else if (node.op == Op::transform_entries) {
      if (!result.is(Kind::map)) return no_such_overload(node.name, {&result, 1});
      for (std::size_t j = 0; j < result.size(); ++j)
        entries.emplace_back(result.key_at(j), result.at(j));
    } else {
      items.push_back(std::move(result));
    }
  }
  if (node.op == Op::sort_by) return sort_by_keys(range, items);
  return node.op == Op::transform_list ? Datum::list(std::move(items))
                                       : Datum::map(std::move(entries));
}

}  // namespace keelson::cel
