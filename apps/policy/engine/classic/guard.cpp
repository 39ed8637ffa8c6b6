#include "apps/policy/engine/classic/guard.h"

namespace keelson::policy {

Result<Guard> Guard::compile(const Field& owner) {
  Guard compiled;
  KEELSON_TRY(compiled.context_,
              compile_each<ContextEntry>(owner["context"], ContextEntry::compile));
  KEELSON_TRY(compiled.preconditions_, Conditions::compile(owner["preconditions"]));
  return compiled;
}

std::optional<Outcome> Guard::enter(Variables& variables) const {
  variables.declare(context_);
  const auto verdict = preconditions_.evaluate(variables);
  if (!verdict) return Outcome::of(verdict.error().within("failed to evaluate preconditions"));
  if (verdict->holds) return std::nullopt;
  return Outcome{Status::skip, join_messages("preconditions not met", verdict->message)};
}

Result<ElementLoop> ElementLoop::compile(const Field& loop, std::size_t nesting) {
  ElementLoop compiled;
  compiled.nesting_ = nesting;
  KEELSON_TRY(compiled.list_, loop["list"].blame(JmesPath::compile(loop["list"].text())));
  KEELSON_TRY(compiled.guard_, Guard::compile(loop));
  return compiled;
}

Result<ElementLoop::Elements> ElementLoop::elements(Variables& variables) const {
  const std::size_t untrusted_reads = variables.untrusted_reads();
  const Result<Value> list = list_.evaluate(variables);
  if (!list) return list.error().within("failed to evaluate list");
  return Elements{list->is_array() ? *list : Value::array({*list}),
                  variables.untrusted_reads() != untrusted_reads};
}

std::optional<Outcome> ElementLoop::enter(const Elements& elements, std::size_t index,
                                          Variables& variables) const {
  if (elements.list[index].is_null()) return Outcome{Status::skip};
  if (const auto step = variables.evaluation().step(); !step) return Outcome::of(step.error());
  variables.evaluation().explain("  element {}", index);
  variables.bind_element(elements.list[index], index, nesting_, elements.untrusted);
  return guard_.enter(variables);
}

}  // namespace keelson::policy
