#include "keelson/server/audit.h"
#include "keelson/value/json.h"

#include "src/server/audit/names.h"

namespace keelson::audit {

void Draft::annotate(std::string_view name, std::string_view text) {
  if (!event_["annotations"].contains(name)) set({"annotations", name}, text);
}

Record Draft::snapshot(Stage stage) const {
  const Value time = stage == Stage::request_received
                         ? event_["requestReceivedTimestamp"]
                         : format_timestamp(std::chrono::system_clock::now(), 6);
  return Record(to_json(event_.with("stage", kStageNames.at(static_cast<std::size_t>(stage)))
                            .with("stageTimestamp", time)));
}

}  // namespace keelson::audit
