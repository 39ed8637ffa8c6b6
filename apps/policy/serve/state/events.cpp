#include "apps/policy/serve/state/events.h"

#include <algorithm>

namespace keelson::policy::serve {

std::optional<Event> as_configured(Event event, const Settings& settings,
                                   const Configuration& configuration) {
  // A rule about Events would otherwise meet the Event that tells of it, and so on without end.
  if (event.about.kind() == "Event" || (event.related && event.related->kind() == "Event")) {
    return std::nullopt;
  }
  const bool is_success = event.reason == "PolicyApplied";
  if (std::ranges::count(settings.omitted_events, event.reason) > 0 ||
      (is_success && !configuration.tells_success(event.action))) {
    return std::nullopt;
  }
  event.is_warning = !is_success && event.reason != "PolicySkipped";
  if (!settings.kyverno_compat) event.source.clear();
  return event;
}

}  // namespace keelson::policy::serve
