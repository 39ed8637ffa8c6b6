// Error: no viable overloaded '='|discards qualifiers|no match for .*operator=
#include "keelson/controller/view.h"

keelson::Value labels(const keelson::View& view) {
  keelson::Object pod = view.list(keelson::resources::pods()).front();
#ifdef REJECTED
  pod["metadata"]["labels"]["seen"] = "yes";
#else
  pod = pod.with_label("seen", "yes");
#endif
  return pod.labels();
}
