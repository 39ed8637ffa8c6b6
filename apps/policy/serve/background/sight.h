#pragma once

#include <set>
#include <vector>

#include "keelson/async/threads.h"
#include "keelson/controller/controller.h"

#include "apps/policy/serve/background/agenda.h"
#include "apps/policy/serve/global_entries.h"
#include "apps/policy/serve/lookups.h"

namespace keelson::policy::serve {

class Sight;

// The settings of one background controller. Immutable: any thread.
struct Duty {
  Settings settings;
  Published<Agenda> agenda;
  Globals globals;
  // Takes the resources that a rule needs watched.
  Mailbox<Resource>::Sender demands;

  Result<Plan> (*decide)(const Key&, Sight&) = nullptr;
  // The controller's own.
  Resource resource;
  // What rules read from caches, so that a change to it runs them again. The rest is looked up.
  enum class Follows : std::uint8_t { namespaces, config_maps_too, everything };
  Follows follows = Follows::namespaces;
};

// What one decision sees: the agenda, the caches, and what has been looked up. One loop.
class Sight final : public KnownCluster {
 public:
  Sight(View& view, const Duty& duty, const Agenda& agenda, const Facts& facts)
      : KnownCluster(*agenda.book->catalog, facts), view_(view), duty_(duty), agenda_(agenda) {}

  View& view() const { return view_; }
  const Duty& duty() const { return duty_; }
  const Agenda& agenda() const { return agenda_; }

  // Fails unless the resource's cache is complete. Return the error: the key runs again when it is.
  Result<> require(const Resource& resource);
  // The same, and that it is swept: a cache that holds triggers need not be.
  Result<> require_target(const Resource& resource);
  Result<Object> whole(const Object& cached);

  Result<Value> get(std::string_view api_version, std::string_view kind, std::string_view ns,
                    std::string_view name) override;
  Result<std::vector<Value>> list(std::string_view api_version, std::string_view kind,
                                  std::string_view ns) override;

  // A rule asked for an object of this kind and namespace that does not exist.
  bool has_missed(std::string_view kind, std::string_view ns) const {
    return missed_.contains(Key(ns, kind));
  }
  bool is_waiting() const { return is_waiting_; }
  const std::set<Resource>& demanded() const { return demanded_; }

 private:
  const Resource* followed(std::string_view api_version, std::string_view kind) const;

  View& view_;
  const Duty& duty_;
  const Agenda& agenda_;
  std::set<Key> missed_;
  std::set<Resource> demanded_;
  bool is_waiting_ = false;
};

// Runs the duty's `decide`, looking up what it asks for in between.
AsyncReconciler reconciler_for(Duty duty);

// A request about a stored object.
Request request_about(const Object& object, const Resource& resource, Operation operation);

}  // namespace keelson::policy::serve
