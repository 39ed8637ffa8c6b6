#include "apps/endpoints/tests/cluster/facts.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/value/json.h"

#include "apps/endpoints/tests/cluster/cluster.h"

namespace keelson::endpoints::test {
namespace {

Value with_birth(const Value& reference, const BirthByUid& births) {
  const auto found = births.find(reference["uid"].as_string());
  return found == births.end() ? reference : reference.with("uid", found->second);
}

std::string endpoint_text(const Value& endpoint, const BirthByUid& births) {
  return to_json(endpoint.with("targetRef", with_birth(endpoint["targetRef"], births)));
}

std::string ports_text(const Value& ports) {
  std::vector<std::string> texts;
  for (const Value& port : ports.items()) texts.push_back(to_json(port));
  std::ranges::sort(texts);
  return "[" + join(texts, ",") + "]";
}

std::string metadata_text(const Object& object, const BirthByUid& births) {
  const Value annotations =
      object.annotations().without("endpoints.kubernetes.io/last-change-trigger-time");
  return fmt::format("{} {} {}", to_json(object.labels()),
                     annotations.size() == 0 ? "{}" : to_json(annotations),
                     to_json(with_birth(object.metadata()["ownerReferences"][0], births)));
}

void add_endpoints_facts(const Object& endpoints, const BirthByUid& births,
                         std::set<std::string>& facts) {
  facts.insert(fmt::format("endpoints {} {}", endpoints.name(), metadata_text(endpoints, births)));
  for (const Value& subset : endpoints["subsets"].items()) {
    for (const std::string_view list : {"addresses", "notReadyAddresses"}) {
      for (const Value& address : subset[list].items()) {
        facts.insert(fmt::format("subset {} {} {} {}", endpoints.name(),
                                 ports_text(subset["ports"]), list,
                                 endpoint_text(address, births)));
      }
    }
  }
}

// Where Auto has a choice, kube-controller-manager makes it at random. So only the presence of
// hints counts, and for the Service "zoned", whose counts have no ties, how many each zone gets.
void add_slice_facts(const Object& slice, const Object& service, const BirthByUid& births,
                     std::multiset<std::string>& facts) {
  const bool is_auto = service.annotation("service.kubernetes.io/topology-mode") == "Auto";
  // kube-controller-manager leaves an earlier Service's placeholder to the garbage collector.
  const bool is_empty = slice["endpoints"].size() == 0;
  const Object labelled = is_empty ? slice.without({"metadata", "ownerReferences"}) : slice;
  const std::string heading =
      fmt::format("slice {} {} {} {}", service.name(), slice["addressType"].as_string(),
                  metadata_text(labelled, births), ports_text(slice["ports"]));
  if (is_empty) facts.insert(heading + " placeholder");
  if (slice["endpoints"].size() > kSliceSize && service["spec"].contains("selector")) {
    facts.insert(heading + " oversized");
  }
  for (const Value& endpoint : slice["endpoints"].items()) {
    const bool is_allotted = is_auto && endpoint.contains("hints");
    const Value shown = is_allotted ? endpoint.with("hints", "allotted") : endpoint;
    facts.insert(heading + " " + endpoint_text(shown, births));
    if (service.name() == "zoned") facts.insert("zoned serves " + to_json(endpoint["hints"]));
  }
}

// Whether a placeholder outlives the first endpoint depends on timing.
bool is_idle_placeholder(const Object& slice, const std::vector<Object>& slices) {
  return slice["endpoints"].size() == 0 && std::ranges::any_of(slices, [&](const Object& other) {
           return other["endpoints"].size() != 0 && other["addressType"] == slice["addressType"] &&
                  other.metadata()["ownerReferences"] == slice.metadata()["ownerReferences"];
         });
}

}  // namespace

std::set<std::string> facts_of(const Listing& listing, const BirthByUid& births) {
  std::set<std::string> facts;
  for (const Object& endpoints : listing.endpoints) add_endpoints_facts(endpoints, births, facts);
  // Slices of a Service that is gone are the garbage collector's, which does not run here.
  std::multiset<std::string> slice_facts;
  for (const Object& service : listing.services) {
    for (const Object& slice : listing.slices) {
      if (slice.label("kubernetes.io/service-name") == service.name() &&
          !is_idle_placeholder(slice, listing.slices)) {
        add_slice_facts(slice, service, births, slice_facts);
      }
    }
  }
  for (const std::string& fact : slice_facts) {
    facts.insert(fmt::format("{} x{}", fact, slice_facts.count(fact)));
  }
  return facts;
}

}  // namespace keelson::endpoints::test
