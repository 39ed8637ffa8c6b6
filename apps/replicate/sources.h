#pragma once

#include <optional>
#include <vector>

#include "keelson/cache/snapshot.h"
#include "keelson/controller/view.h"

#include "apps/replicate/settings.h"

// Which source reaches which target. It reads only what the caches hold.
namespace keelson::replicate {

// Finds pushing sources by their targets, so that nothing has to scan for them.
Index source_index();

// Whether the source's replicate-to or replicate-to-matching matches the Namespace.
bool matches_namespace(const Object& source, const Object& ns);
// Why the source does not push into the Namespace; empty when it does.
std::string_view push_obstacle(const Object& source, const Object& ns, const Settings& settings);
// Whether the source's annotations ask for a push to that name, whatever the flags allow. `ns` is a
// Namespace.
bool asks_to_push(const Object& source, const Object& ns, std::string_view name);
// Whether it would ask to push there if the Namespace had other labels.
bool lacks_only_labels(const Object& source, const Object& ns, std::string_view name);
// Why the flags keep this source from pushing anywhere; empty when they do not.
std::string_view push_refusal(const Object& source, const Settings& settings);
// Why `target` may not pull from `source`; empty when it may.
std::string pull_refusal(const Object& source, const Key& target, const Object& ns,
                         const Settings& settings);

// The sources that push to `target`, the one that wins first: the source that it has already, or
// else the oldest.
std::vector<Object> pushers(const Key& target, const std::optional<Key>& incumbent,
                            const View& view, const Settings& settings);
// Whether a source with replicas of this name has a bad annotation.
bool has_faulty_source(std::string_view name, const View& view, const Settings& settings);
// Whether `source` gets its content, through any number of steps, from `target`.
bool descends_from(const Object& source, const Key& target, const View& view,
                   const Settings& settings);

// Triggers: the targets that may need reconciling after a change to an object, or to a Namespace.
std::vector<Key> targets_of_object(const Change& change, View& view, const Settings& settings);
std::vector<Key> targets_in_namespace(const Change& change, View& view, const Settings& settings);

}  // namespace keelson::replicate
