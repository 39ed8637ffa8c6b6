#include "apps/policy/engine/mutate/patch.h"

#include "keelson/value/json.h"

#include "apps/policy/engine/mutate/strategic_merge.h"

namespace keelson::policy {
namespace {

Result<Value> patch_with(const Value& object, const Result<Value>& patch,
                         Result<Value> (*apply)(const Value&, const Value&)) {
  if (!patch) return patch.error().within("variable substitution failed");
  Result<Value> patched = apply(object, *patch);
  if (!patched) return patched.error().within("failed to patch resource");
  if (!patched->is_map()) return fail("failed to patch resource: the result is not an object");
  if (patched->weight() > jmespath::kMaxWeight || patched->depth() > kMaxDepth) {
    return fail("failed to patch resource: the result is larger than {} MiB or {} levels",
                jmespath::kMaxWeight >> 20U, kMaxDepth);
  }
  return patched;
}

}  // namespace

Result<Patch> Patch::compile(const Field& owner, bool of_target, std::size_t nesting) {
  Patch compiled;
  compiled.updates_request_ = !of_target && nesting == 0;
  for (const Field& loop : owner["foreach"].items()) {
    Each each;
    KEELSON_TRY(each.loop, ElementLoop::compile(loop, nesting));
    KEELSON_TRY(each.patch, compile(loop, of_target, nesting + 1));
    // A strategic merge moves the items that it touches to the front, so looping backwards keeps a
    // list's order.
    each.descending =
        loop["order"] ? loop["order"].text() == "Descending" : each.patch.merge_.has_value();
    compiled.loops_.push_back(std::move(each));
  }
  if (!compiled.loops_.empty()) return compiled;
  if (const Field merge = owner["patchStrategicMerge"]) {
    const char* self = of_target ? "target" : "request.object";
    KEELSON_TRY(compiled.merge_, merge.blame(Template::compile(merge.value(), self)));
  } else if (const Field list = owner["patchesJson6902"]) {
    KEELSON_TRY(compiled.operations_, list.blame(JsonPatchTemplate::compile(list.text())));
  } else {
    return owner.fault("needs one of patchStrategicMerge, patchesJson6902 and foreach");
  }
  return compiled;
}

Result<Value> Patch::apply(Value object, Variables& variables) const {
  if (merge_) return patch_with(object, merge_->render(variables), patch_strategic_merge);
  if (operations_) return patch_with(object, operations_->render(variables), patch_json6902);
  for (const Each& each : loops_) {
    KEELSON_TRY(object, each.apply(object, variables));
    if (updates_request_) variables.set_object(object);
  }
  return object;
}

Result<Value> Patch::Each::apply(Value object, Variables& variables) const {
  KEELSON_TRY(const ElementLoop::Elements elements, loop.elements(variables));
  const std::size_t count = elements.list.size();
  for (std::size_t i = 0; i < count; ++i) {
    const Variables::Block block(variables);
    const auto stop = loop.enter(elements, descending ? count - 1 - i : i, variables);
    if (stop && stop->status == Status::error) return Error(stop->message);
    if (stop) continue;
    KEELSON_CHECK(variables.evaluation().step(object.weight() / kBytesPerStep));
    KEELSON_TRY(object, patch.apply(object, variables));
  }
  return object;
}

}  // namespace keelson::policy
