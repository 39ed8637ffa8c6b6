#include "apps/replicate/sources.h"

#include <algorithm>
#include <tuple>
#include <unordered_set>

#include "apps/replicate/annotations.h"
#include "apps/replicate/intent.h"

namespace keelson::replicate {
namespace {

// Index terms are "<namespace>/<name>", and "<namespace>/" for any name. kAnyNamespace and kFaulty
// take the place of the namespace.
constexpr std::string_view kSourceIndex = "sources";
constexpr std::string_view kAnyNamespace = "*";
constexpr std::string_view kFaulty = "!";

std::string term_of(std::string_view ns, std::string_view name) {
  return std::string(ns).append("/").append(name);
}

bool lists_its_namespaces(const Intent& intent) {
  return !intent.to_matching && !intent.to.has_expressions();
}

std::vector<std::string> source_terms(const Object& cached) {
  const Intent& intent = intent_of(cached);
  std::vector<std::string> terms;
  if (!intent.problem.empty()) terms.push_back(term_of(kFaulty, intent.replica_name));
  if (!intent.pushes) return terms;
  const auto add = [&](std::string_view ns) {
    terms.push_back(term_of(ns, intent.replica_name));
    terms.push_back(term_of(ns, ""));
  };
  if (lists_its_namespaces(intent)) {
    std::ranges::for_each(intent.to.names(), add);
  } else {
    add(kAnyNamespace);
  }
  return terms;
}

std::vector<Object> candidates(std::string_view ns, std::string_view name, const View& view,
                               const Settings& settings) {
  auto found = view.find(settings.resource, kSourceIndex, term_of(kAnyNamespace, name));
  std::ranges::copy(view.find(settings.resource, kSourceIndex, term_of(ns, name)),
                    std::back_inserter(found));
  return found;
}

// Why the source's annotations ask for no push into `ns`; empty when they do.
std::string_view why_not_asked(const Object& source, const Object& ns) {
  const Intent& intent = intent_of(source);
  if (!intent.pushes) return "the source has neither replicate-to nor replicate-to-matching";
  if (source.ns() == ns.name() && source.name() == intent.replica_name) return "it is the source";
  if (!matches_namespace(source, ns)) {
    if (!intent.to_matching) return "replicate-to does not match the namespace";
    return intent.to.empty() ? "replicate-to-matching does not match the namespace's labels"
                             : "neither replicate-to nor replicate-to-matching matches";
  }
  return intent.not_to.matches(ns.name()) ? "replicate-not-to matches the namespace" : "";
}

bool pushes_into(const Object& source, const Object& ns, const Settings& settings) {
  return push_obstacle(source, ns, settings).empty();
}

std::vector<Object> namespaces_to_try(const Intent& intent, const View& view) {
  if (!lists_its_namespaces(intent)) return view.list(resources::namespaces());
  std::vector<Object> named;
  for (const std::string& name : intent.to.names()) {
    if (auto ns = view.get(resources::namespaces(), "", name)) named.push_back(*std::move(ns));
  }
  return named;
}

std::optional<Object> upstream_of(const Object& cached, const View& view,
                                  const Settings& settings) {
  const Traits& traits = traits_of(cached);
  if (const Intent& intent = intent_of(cached); intent.pulls) {
    return intent.from ? view.get(settings.resource, *intent.from) : std::nullopt;
  }
  if (!traits.record && !traits.peer_version) return std::nullopt;
  const auto incumbent = traits.record ? std::optional(traits.record->source) : std::nullopt;
  const auto sources = pushers(cached.key(), incumbent, view, settings);
  return sources.empty() ? std::nullopt : std::optional(sources.front());
}

}  // namespace

Index source_index() { return {.name = std::string(kSourceIndex), .terms = &source_terms}; }

bool matches_namespace(const Object& source, const Object& ns) {
  const Intent& intent = intent_of(source);
  return intent.to.matches(ns.name()) ||
         (intent.to_matching && intent.to_matching->matches(ns.labels()));
}

bool asks_to_push(const Object& source, const Object& ns, std::string_view name) {
  return intent_of(source).replica_name == name && why_not_asked(source, ns).empty();
}

std::string_view push_obstacle(const Object& source, const Object& ns, const Settings& settings) {
  if (intent_of(source).is_frozen) return "the source has a bad annotation";
  if (const std::string_view why = why_not_asked(source, ns); !why.empty()) return why;
  if (const std::string_view why = push_refusal(source, settings); !why.empty()) return why;
  return settings.excluded_namespaces.matches(ns.name())
             ? "--exclude-namespaces matches the namespace"
             : "";
}

bool lacks_only_labels(const Object& source, const Object& ns, std::string_view name) {
  const Intent& intent = intent_of(source);
  return intent.pushes && intent.replica_name == name && intent.to_matching &&
         !intent.not_to.matches(ns.name()) && !asks_to_push(source, ns, name);
}

std::string_view push_refusal(const Object& source, const Settings& settings) {
  if (settings.pull_only) return "keelson runs with --pull-only";
  return settings.trusts(source.ns()) ? "" : "its namespace is not in --source-namespaces";
}

std::string pull_refusal(const Object& source, const Key& target, const Object& ns,
                         const Settings& settings) {
  const Intent& intent = intent_of(source);
  if (!settings.trusts(source.ns())) return "its namespace is not in --source-namespaces";
  if (intent.is_frozen) return "it has a bad annotation";
  if (intent.not_to.matches(ns.name())) {
    return fmt::format("its {} excludes this namespace", annotation::kNotTo);
  }
  // A source that would push to this very object has thereby allowed it to pull.
  const bool is_pushed = intent.replica_name == target.name() && pushes_into(source, ns, settings);
  if (settings.allow_all || is_pushed) return {};
  if (!intent.allows_pulls) return fmt::format("it lacks {}: \"true\"", annotation::kAllowed);
  if (intent.allowed_namespaces.matches(ns.name())) return {};
  return fmt::format("its {} does not match this namespace", annotation::kAllowedNamespaces);
}

std::vector<Object> pushers(const Key& target, const std::optional<Key>& incumbent,
                            const View& view, const Settings& settings) {
  const auto ns = view.get(resources::namespaces(), "", target.ns());
  if (!ns) return {};
  auto sources = candidates(target.ns(), target.name(), view, settings);
  std::erase_if(sources, [&](const Object& source) { return !pushes_into(source, *ns, settings); });
  if (sources.size() < 2) return sources;

  const auto present = view.get(settings.resource, target);
  const auto peer_version = present ? traits_of(*present).peer_version : std::nullopt;
  std::ranges::sort(sources, {}, [&](const Object& source) {
    return std::tuple(source.key() != incumbent, source.resource_version() != peer_version,
                      std::string_view(traits_of(source).created), source.key().text());
  });
  return sources;
}

bool has_faulty_source(std::string_view name, const View& view, const Settings& settings) {
  return !view.find(settings.resource, kSourceIndex, term_of(kFaulty, name)).empty();
}

bool descends_from(const Object& source, const Key& target, const View& view,
                   const Settings& settings) {
  std::unordered_set<Key> seen;
  for (std::optional<Object> step = source; step; step = upstream_of(*step, view, settings)) {
    if (step->key() == target) return true;
    if (!seen.insert(step->key()).second) break;
  }
  return false;
}

std::vector<Key> targets_of_object(const Change& change, View& view, const Settings& settings) {
  std::vector<Key> targets;
  const Object& object = change.latest();
  // An unrelated object that changes or goes away may have been occupying a replica's name.
  if (change.before && object.attachment<Traits>() == nullptr &&
      !candidates(object.ns(), object.name(), view, settings).empty()) {
    targets.push_back(object.key());
  }
  const Intent& intent = intent_of(object);
  if (!change.after || !intent.pushes) return targets;
  for (const Object& ns : namespaces_to_try(intent, view)) {
    if (pushes_into(object, ns, settings)) targets.emplace_back(ns.name(), intent.replica_name);
  }
  return targets;
}

std::vector<Key> targets_in_namespace(const Change& change, View& view, const Settings& settings) {
  if (!change.after || change.after->is_deleting()) return {};
  const Object& ns = *change.after;
  std::vector<Key> targets;
  for (const Object& source : candidates(ns.name(), "", view, settings)) {
    if (pushes_into(source, ns, settings)) {
      targets.emplace_back(ns.name(), intent_of(source).replica_name);
    }
  }
  return targets;
}

}  // namespace keelson::replicate
