#include "apps/replicate/decisions.h"

namespace keelson::replicate {

void Decisions::see(std::span<const Change> changes) {
  for (const Change& change : changes) {
    objects.erase(change.latest().key());
    if (change.after) objects.emplace(change.after->key(), *change.after);
  }
}

void Decisions::hear(const Key& key, const Result<Plan>& plan) {
  Decision& decision = by_key[key] = {};
  if (!plan) {
    decision.problems.push_back({key, "ReconcileFailed", plan.error().message(), true});
    return;
  }
  for (const Write& write : plan->writes()) {
    if (write.verb == Write::Verb::create) {
      decision.change = decision.change.empty() ? "created" : "made again";
    } else {
      decision.change = write.verb == Write::Verb::remove ? "deleted" : "updated";
    }
  }
  for (const Event& event : plan->events()) {
    if (!event.is_warning) continue;
    const bool blocks_copy = event.reason == "Cycle" || event.reason == "Unchangeable" ||
                             (event.reason == "Conflict" && !event.related);
    decision.problems.push_back({key, event.reason, event.message, blocks_copy});
  }
  if (!plan->waits().empty()) decision.waits_for = plan->waits().front();
}

}  // namespace keelson::replicate
