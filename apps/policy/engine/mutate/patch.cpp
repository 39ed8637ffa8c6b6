#include "apps/policy/engine/mutate/patch.h"

#include <algorithm>

#include "keelson/value/json.h"

#include "apps/policy/engine/mutate/merge_series.h"
#include "apps/policy/engine/mutate/strategic_merge.h"

namespace keelson::policy {

// Gathers patches of one type and applies them together, because to rebuild the object for each
// element of a loop would take quadratic time. One thread.
class Patch::Series {
 public:
  Series(Value object, Evaluation& evaluation)
      : object_(std::move(object)), evaluation_(evaluation) {}

  Result<> add(const Result<Value>& patch, bool merges) {
    if (!patch) return patch.error().within("variable substitution failed");
    KEELSON_CHECK(count(patch->weight()));
    if (merges != merges_) KEELSON_CHECK(apply());
    merges_ = merges;
    if (merges) {
      pending_.push_back(*patch);
    } else if (patch->is_array()) {
      std::ranges::copy(patch->items(), std::back_inserter(pending_));
    } else {
      KEELSON_CHECK(apply());
      return accept(patch_json6902(object_, *patch));
    }
    return {};
  }

  // With the patches that have been applied.
  const Value& object() const { return object_; }

  Result<> apply() {
    if (pending_.empty()) return {};
    std::vector<Value> patches = std::exchange(pending_, {});
    if (!merges_) return accept(patch_json6902(object_, Value::take_array(patches)));
    // A custom controller gets a Deployment's schema from autogen. Without one, a patch for some of
    // its containers would replace them all.
    const RuleTraits& rule = evaluation_.rule().traits();
    const Schema custom = rule.name != rule.origin ? Schema::of("apps/v1", "Deployment") : Schema();
    return accept(
        merge_series(object_, patches, custom, [this](std::size_t bytes) { return count(bytes); }));
  }

 private:
  Result<> count(std::size_t bytes) { return evaluation_.step(bytes / kBytesPerStep); }

  Result<> accept(Result<Value> patched) {
    if (!patched) return patched.error().within("failed to patch resource");
    if (!patched->is_map()) return fail("failed to patch resource: the result is not an object");
    if (patched->weight() > jmespath::kMaxWeight || patched->depth() > kMaxDepth) {
      return fail("failed to patch resource: the result is larger than {} MiB or {} levels",
                  jmespath::kMaxWeight >> 20U, kMaxDepth);
    }
    object_ = *std::move(patched);
    return count(object_.weight());
  }

  Value object_;
  Evaluation& evaluation_;
  // Strategic merge patches, or else the operations of JSON patches.
  std::vector<Value> pending_;
  bool merges_ = false;
};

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
  Series series(std::move(object), variables.evaluation());
  KEELSON_CHECK(render(variables, series));
  KEELSON_CHECK(series.apply());
  return series.object();
}

Result<> Patch::render(Variables& variables, Series& series) const {
  if (merge_) return series.add(merge_->render(variables), true);
  if (operations_) return series.add(operations_->render(variables), false);
  for (const Each& each : loops_) {
    KEELSON_TRY(const ElementLoop::Elements elements, each.loop.elements(variables));
    Result<> done = each.render(elements, variables, series);
    if (done && updates_request_) done = series.apply();
    if (!done) return done.error().within("failed to mutate elements");
    if (updates_request_) variables.set_object(series.object());
  }
  return {};
}

Result<> Patch::Each::render(const ElementLoop::Elements& elements, Variables& variables,
                             Series& series) const {
  const std::size_t count = elements.list.size();
  for (std::size_t i = 0; i < count; ++i) {
    const Variables::Block block(variables);
    const auto stop = loop.enter(elements, descending ? count - 1 - i : i, variables);
    if (stop && stop->status == Status::error) return Error(stop->message);
    if (!stop) KEELSON_CHECK(patch.render(variables, series));
  }
  return {};
}

}  // namespace keelson::policy
