// Error: no viable conversion from .*Draft|cannot convert .*Draft
#include "keelson/server/audit.h"

void finish(const keelson::audit::Sink& sink, keelson::audit::Draft draft) {
#ifdef REJECTED
  sink.post(draft);
#else
  sink.post(std::move(draft).seal());
#endif
}
