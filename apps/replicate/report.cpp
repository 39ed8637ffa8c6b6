#include "apps/replicate/report.h"

#include <algorithm>
#include <set>

#include "keelson/base/edit_distance.h"
#include "keelson/base/text.h"
#include "keelson/command/terminal.h"

#include "apps/replicate/annotations.h"
#include "apps/replicate/intent.h"
#include "apps/replicate/sources.h"

namespace keelson::replicate {
namespace {

using Rows = std::vector<std::vector<std::string>>;

constexpr std::string_view kCurrent = "up to date";
constexpr std::string_view kNotCopied = "not copied";

std::string_view replica_name_of(const Object& source) {
  const std::string& name = intent_of(source).replica_name;
  return name.empty() ? source.name() : std::string_view(name);
}

// How one target stands with one source.
struct Copy {
  std::string_view state;
  std::string why;
};

class Report {
 public:
  Report(const Decisions& decisions, const std::vector<Object>& namespaces)
      : decisions_(decisions),
        settings_(decisions.settings),
        namespaces_(namespaces),
        view_(view_of(namespaces)) {
    for (const auto& [key, object] : decisions.objects) {
      const auto& record = traits_of(object).record;
      if (const auto& from = intent_of(object).from) followers_[*from].insert(key);
      if (record) followers_[record->source].insert(key);
    }
  }

  std::optional<Object> get(const Key& key) const { return view_.get(settings_.resource, key); }

  // What it pushes to, what asks for it, and what is still marked as its replica.
  std::set<Key> targets_of(const Object& source) {
    std::set<Key> targets = followers_[source.key()];
    for (Key& key : targets_of_object({.after = source}, view_, settings_))
      targets.insert(std::move(key));
    return targets;
  }

  Copy copy_of(const Object& source, const Key& key) const {
    const auto ns = view_.get(resources::namespaces(), "", key.ns());
    if (!ns) return {kNotCopied, missing_namespace(key.ns())};
    if (ns->is_deleting()) return {kNotCopied, "the namespace is terminating"};
    const auto target = get(key);
    if (target && target->is_deleting()) return {kNotCopied, "the object there is being deleted"};
    const bool pulls = target && intent_of(*target).from == source.key();
    if (std::string why =
            pulls ? pull_refusal(source, key, *ns, settings_) : why_not_pushed(source, *ns, target);
        !why.empty()) {
      const bool is_replica =
          target && traits_of(*target).record && traits_of(*target).record->source == source.key();
      if (!is_replica) return {kNotCopied, std::move(why)};
      return leftover(key, std::move(why));
    }
    const Decision& decision = decision_for(key);
    if (!decision.change.empty()) {
      const auto refusal = decisions_.refusals.find(key);
      if (refusal != decisions_.refusals.end()) return {"refused", refusal->second};
      return {"pending", fmt::format("it is yet to be {}", decision.change)};
    }
    if (!decision.waits_for.empty()) return {kNotCopied, "it waits for " + decision.waits_for};
    const auto blocker = std::ranges::find(decision.problems, true, &Problem::blocks_copy);
    if (blocker != decision.problems.end()) return {"blocked", blocker->message};
    if (!target) return {kNotCopied, "nothing is planned for it"};
    if (!decision.problems.empty()) {
      const Problem& first = decision.problems.front();
      return {kCurrent, fmt::format("it has the warning {}: {}", first.reason, first.message)};
    }
    if (pulls) return {kCurrent, "it asks with replicate-from, and the source allows that"};
    return {kCurrent, intent_of(source).to.matches(key.ns())
                          ? "replicate-to matches the namespace"
                          : "replicate-to-matching matches the namespace's labels"};
  }

  // What becomes of a replica that its source no longer feeds.
  Copy leftover(const Key& key, std::string why) const {
    return {decision_for(key).change.empty() ? "left behind" : "to be removed", std::move(why)};
  }

  // Empty when it exists.
  std::string missing_namespace(std::string_view name) const {
    if (view_.get(resources::namespaces(), "", name)) return {};
    return "there is no such namespace" + similar_namespace(name);
  }

  // The controller's warnings, and what it passes over in silence because it may be meant.
  std::vector<Problem> problems_of(const Key& key) const {
    std::vector<Problem> problems = decision_for(key).problems;
    const auto refusal = decisions_.refusals.find(key);
    if (refusal != decisions_.refusals.end() && !decision_for(key).change.empty())
      problems.push_back({key, "CopyRefused", refusal->second});
    if (const auto source = get(key)) add_unreached(problems, *source);
    return problems;
  }

 private:
  View view_of(std::vector<Object> objects) const {
    for (const auto& [key, object] : decisions_.objects) objects.push_back(object);
    // They are projected already.
    return View::of(objects, {{.query = {.resource = settings_.resource},
                               .projection = [](const Object& cached) { return cached; },
                               .indexes = {source_index()}}});
  }

  const Decision& decision_for(const Key& key) const {
    static const Decision kNone;
    const auto found = decisions_.by_key.find(key);
    return found != decisions_.by_key.end() ? found->second : kNone;
  }

  std::string why_not_pushed(const Object& source, const Object& ns,
                             const std::optional<Object>& target) const {
    if (const Intent& intent = intent_of(source); intent.allows_pulls && !intent.pushes) {
      const std::string refusal =
          pull_refusal(source, Key(ns.name(), source.name()), ns, settings_);
      return refusal.empty() ? "it may pull, but does not ask with replicate-from"
                             : "the source does not push, and would refuse a pull: " + refusal;
    }
    const std::string_view obstacle = push_obstacle(source, ns, settings_);
    if (!obstacle.empty() || !target) return std::string(obstacle);
    if (target->name() != intent_of(source).replica_name) return "its copies have another name";
    if (intent_of(*target).pulls) return "the object there has replicate-from, which wins";
    const auto& record = traits_of(*target).record;
    const auto sources = pushers(
        target->key(), record ? std::optional(record->source) : std::nullopt, view_, settings_);
    if (sources.empty() || sources.front().key() == source.key()) return {};
    return fmt::format("{} pushes to that name too, and wins", sources.front().key().text());
  }

  std::string similar_namespace(std::string_view name) const {
    std::size_t limit = std::min<std::size_t>(2, name.size() / 3) + 1;
    std::string nearest;
    for (const Object& ns : namespaces_) {
      const std::size_t distance = edit_distance(name, ns.name());
      if (distance >= limit) continue;
      limit = distance;
      nearest = fmt::format("; did you mean {}?", ns.name());
    }
    return nearest;
  }

  void add_unreached(std::vector<Problem>& problems, const Object& source) const {
    const Intent& intent = intent_of(source);
    const auto add = [&](std::string reason, std::string message) {
      problems.push_back({source.key(), std::move(reason), std::move(message)});
    };
    const auto add_missing = [&](std::string_view annotation, const Patterns& patterns) {
      // Each suggestion costs a pass over the namespaces.
      constexpr std::size_t kMostSuggestions = 20;
      for (const std::string& name : patterns.names()) {
        if (view_.get(resources::namespaces(), "", name)) continue;
        add("NamespaceMissing",
            fmt::format("{} names {}, which does not exist{}", annotation, quote(name),
                        problems.size() < kMostSuggestions ? similar_namespace(name) : ""));
      }
    };
    if (intent.allows_pulls && !settings_.allow_all) {
      add_missing("replication-allowed-namespaces", intent.allowed_namespaces);
      if (intent.allowed_namespaces.empty() && intent.problem.empty())
        add("NoMatch", "nobody may pull without replication-allowed-namespaces");
    }
    if (!intent.pushes) return;
    add_missing("replicate-to", intent.to);
    for (const std::string& name : intent.to.names()) {
      if (!settings_.excluded_namespaces.matches(name)) continue;
      add("Excluded",
          fmt::format("replicate-to names {}, which --exclude-namespaces matches", quote(name)));
    }
    const auto is_named = [&](const Object& ns) { return intent.to.matches(ns.name()); };
    const auto is_selected = [&](const Object& ns) {
      return intent.to_matching->matches(ns.labels());
    };
    if (intent.to.has_expressions() && std::ranges::none_of(namespaces_, is_named))
      add("NoMatch", "replicate-to matches no namespace");
    if (intent.to_matching && std::ranges::none_of(namespaces_, is_selected))
      add("NoMatch", "replicate-to-matching matches no namespace's labels");

    const auto is_reached = [&](const Object& ns) {
      return push_obstacle(source, ns, settings_).empty();
    };
    if (!problems.empty() || std::ranges::any_of(namespaces_, is_reached)) return;
    const auto match = std::ranges::find_if(
        namespaces_, [&](const Object& ns) { return matches_namespace(source, ns); });
    add("NoMatch", match == namespaces_.end()
                       ? "replicate-to is empty"
                       : fmt::format("no namespace gets a copy; {} does not because {}",
                                     match->name(), push_obstacle(source, *match, settings_)));
  }

  const Decisions& decisions_;
  const Settings& settings_;
  const std::vector<Object>& namespaces_;
  View view_;
  std::map<Key, std::set<Key>> followers_;
};

Rows copies_of(Report& report, const Object& source, const std::vector<Object>& namespaces,
               const std::vector<std::string>& asked) {
  std::set<Key> targets = report.targets_of(source);
  const std::string_view name = replica_name_of(source);
  for (const Object& ns : namespaces) {
    // These are kept away only by a flag or a limit, which is easy to overlook.
    if (Key(ns.name(), name) != source.key() && matches_namespace(source, ns))
      targets.emplace(ns.name(), name);
  }
  if (!asked.empty()) {
    std::erase_if(targets,
                  [&](const Key& key) { return std::ranges::count(asked, key.ns()) == 0; });
    for (const std::string& ns : asked) {
      if (std::ranges::count(targets, ns, &Key::ns) == 0) targets.emplace(ns, name);
    }
  }
  Rows rows;
  for (const Key& key : targets) {
    const Copy copy = report.copy_of(source, key);
    rows.push_back({std::string(key.text()), std::string(copy.state), copy.why});
  }
  return rows;
}

// Why an object that was probably meant to be a source is none.
std::string_view mistake_of(const Object& object) {
  const Intent& intent = intent_of(object);
  if (intent.is_source()) return {};
  return intent.pulls || intent.problem.empty() ? traits_of(object).near_miss : intent.problem;
}

// Every object that could be meant to give this one its content.
Rows origins_of(const Report& report, const Decisions& decisions, const Key& key) {
  const auto target = report.get(key);
  const auto record = target ? traits_of(*target).record : std::nullopt;
  Rows rows;
  const auto add = [&](const Key& source, const Copy& copy) {
    rows.push_back({std::string(source.text()), std::string(copy.state), copy.why});
  };
  for (const auto& [other, source] : decisions.objects) {
    const bool is_linked =
        (target && intent_of(*target).from == other) || (record && record->source == other);
    const std::string_view mistake = mistake_of(source);
    const bool is_annotated = intent_of(source).is_source() || !mistake.empty();
    if (other == key || !(is_linked || (is_annotated && replica_name_of(source) == key.name())))
      continue;
    Copy copy = report.copy_of(source, key);
    if (!mistake.empty() && copy.state != kCurrent) copy.why = mistake;
    add(other, copy);
  }
  if (record && !report.get(record->source))
    add(record->source, report.leftover(key, "the source does not exist"));
  return rows;
}

void add_table(std::string& text, std::vector<std::string> heading, Rows rows) {
  if (rows.empty()) return;
  rows.insert(rows.begin(), std::move(heading));
  text += (text.empty() ? "" : "\n") + format_columns(rows);
}

}  // namespace

bool is_in_explanation(const Key& other, const Key& key, const View& view,
                       const Settings& settings) {
  if (other == key) return true;
  const auto source = view.get(settings.resource, key);
  if (!source) return false;
  if (other.name() == replica_name_of(*source)) return true;
  const auto target = view.get(settings.resource, other);
  if (!target) return false;
  const auto& record = traits_of(*target).record;
  return intent_of(*target).from == key || (record && record->source == key);
}

std::string explanation(const Decisions& decisions, const std::vector<Object>& namespaces,
                        const Key& key, const std::vector<std::string>& targets) {
  Report report(decisions, namespaces);
  const auto object = report.get(key);
  Rows copies = object ? copies_of(report, *object, namespaces, targets) : Rows();
  Rows origins = origins_of(report, decisions, key);
  Rows problems;
  for (const Problem& each : report.problems_of(key))
    problems.push_back({each.reason, each.message});

  std::string role = "is neither a source nor a copy";
  if (const std::string missing = report.missing_namespace(key.ns()); !missing.empty()) {
    role = "does not exist: " + missing;
  } else if (!object) {
    role = origins.empty() ? "does not exist, and no source has that name" : "does not exist";
  } else if (intent_of(*object).is_source()) {
    role = copies.empty() ? "is a source, and has no copies" : "is a source";
  } else if (intent_of(*object).pulls) {
    role = "asks for a copy";
  } else if (traits_of(*object).record || traits_of(*object).peer_version) {
    role = "is a copy";
  }
  if (!role.ends_with('?')) role += '.';
  std::string text =
      printable_line(fmt::format("{} {} {}", decisions.settings.resource.kind, key.text(), role));
  text += "\n";
  add_table(text, {"FROM", "STATE", "WHY"}, std::move(origins));
  add_table(text, {"TO", "STATE", "WHY"}, std::move(copies));
  add_table(text, {"PROBLEM", "MESSAGE"}, std::move(problems));
  return text;
}

std::string status(std::span<const Decisions> kinds, const std::vector<Object>& namespaces) {
  Rows sources;
  Rows problems;
  for (const Decisions& decisions : kinds) {
    Report report(decisions, namespaces);
    const std::string& kind = decisions.settings.resource.kind;
    std::map<Key, std::size_t> counts;
    for (const auto& [key, decision] : decisions.by_key) {
      for (const Problem& each : report.problems_of(key)) {
        problems.push_back({kind, std::string(key.text()), each.reason, each.message});
        ++counts[key];
      }
    }
    for (const auto& [key, source] : decisions.objects) {
      if (!intent_of(source).is_source()) continue;
      const std::set<Key> targets = report.targets_of(source);
      std::size_t current = 0;
      std::size_t count = counts[key];
      for (const Key& target : targets) {
        current += report.copy_of(source, target).state == kCurrent ? 1 : 0;
        count += counts[target];
      }
      sources.push_back({kind, std::string(key.text()),
                         fmt::format("{}/{}", current, targets.size()), std::to_string(count)});
    }
  }
  std::string text = sources.empty() ? "No object is a source.\n" : "";
  add_table(text, {"KIND", "SOURCE", "UP-TO-DATE", "PROBLEMS"}, std::move(sources));
  add_table(text, {"KIND", "OBJECT", "PROBLEM", "MESSAGE"}, std::move(problems));
  return text;
}

}  // namespace keelson::replicate
