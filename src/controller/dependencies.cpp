#include "src/controller/dependencies.h"

#include <limits>

#include "src/controller/queue.h"

namespace keelson::controller {
namespace {

enum class Topic : std::uint8_t { object, term, list, input };

std::uint64_t topic_of(std::size_t id, Topic topic, std::initializer_list<std::string_view> parts) {
  constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  std::uint64_t hash = (id * 4) + static_cast<std::uint64_t>(topic);
  for (const std::string_view part : parts) {
    hash = (hash * kOddMultiplier) + std::hash<std::string_view>{}(part);
  }
  return hash;
}

// A key that is woken by an object that it did not write is not fighting another writer, so its
// streak of writes ends.
void note_cause(Work& work, ObjectId changed) {
  constexpr std::size_t kMostNoted = 1024;
  if (work.has_written(changed)) return;
  if (work.place != Work::Place::running || work.woken_by.size() >= kMostNoted) {
    work.streak = 0;
  } else {
    work.woken_by.push_back(std::move(changed));
  }
}

}  // namespace

// A controller that declared nothing of this resource goes by the program's cache.
Audience Audience::of(const Source& source, const Change& change) {
  Audience audience;
  const auto programs = std::ranges::find(source.uses, nullptr, &CacheUse::user);
  if (programs != source.uses.end()) audience.by_default = programs->is_affected_by(change);
  for (const CacheUse& use : source.uses) {
    if (use.user == nullptr || use.is_implicit) continue;
    if (use.is_affected_by(change) != audience.by_default) audience.exceptions.push_back(use.user);
  }
  return audience;
}

void Dependencies::read_object(Work& work, const Source& source, const Key& key,
                               bool at_any_version) {
  add(topic_of(source.id, Topic::object, {key.text()}),
      {.work = &work, .at_any_version = at_any_version});
}

void Dependencies::read_term(Work& work, Source& source, std::string_view index,
                             std::string_view term) {
  source.is_searched = true;
  add(topic_of(source.id, Topic::term, {index, term}), {.work = &work});
}

// A selector is filed under one of the labels that it requires. The one with the fewest other
// selectors under it gives the fewest to test at each change.
void Dependencies::read_list(Work& work, Source& source, std::string_view ns,
                             const LabelSelector& selector) {
  source.is_listed = true;
  const LabelSelector::Requirement* anchor = nullptr;
  std::size_t fewest = std::numeric_limits<std::size_t>::max();
  for (const auto& requirement : selector.requirements()) {
    if (requirement.op != LabelSelector::Operator::in || requirement.values.empty()) continue;
    const std::size_t others = count_of(
        topic_of(source.id, Topic::list, {ns, requirement.key, requirement.values.front()}));
    if (others < fewest) {
      fewest = others;
      anchor = &requirement;
    }
  }
  Dependency dependency{.work = &work};
  if (!selector.requirements().empty()) {
    dependency.selector = std::make_shared<const LabelSelector>(selector);
  }
  if (anchor == nullptr) {
    add(topic_of(source.id, Topic::list, {ns}), dependency);
    return;
  }
  for (const std::string& text : anchor->values) {
    add(topic_of(source.id, Topic::list, {ns, anchor->key, text}), dependency);
  }
}

void Dependencies::read_input(Work& work, std::size_t input, std::string_view part) {
  add(topic_of(input, Topic::input, {part}), {.work = &work});
}

void Dependencies::wake_input(std::size_t input, std::string_view part) const {
  const auto [first, last] = table_.equal_range(topic_of(input, Topic::input, {part}));
  for (auto at = first; at != last; ++at) {
    Work& work = *at->second.work;
    work.streak = 0;
    work.queue->wake(work);
  }
}

bool Dependencies::is_input_read(std::size_t input, std::string_view part) const {
  return table_.contains(topic_of(input, Topic::input, {part}));
}

void Dependencies::forget(Work& work) {
  for (const auto read : work.reads) table_.erase(read);
  work.reads.clear();
  work.sources_read = work.sources_awaited = 0;
}

void Dependencies::wake(const Source& source, const Change& change,
                        const Audience& audience) const {
  const Object& latest = change.latest();
  wake_topic(source, topic_of(source.id, Topic::object, {latest.key().text()}), latest, audience);
  if (!audience.by_default && audience.exceptions.empty()) return;
  if (change.before) wake_selections(source, *change.before, audience);
  if (change.after) wake_selections(source, *change.after, audience);
}

void Dependencies::add(std::uint64_t topic, Dependency dependency) {
  const auto next = table_.upper_bound(topic);
  if (next != table_.begin()) {
    auto& [last_topic, last] = *std::prev(next);
    if (last_topic == topic && last.work == dependency.work && !last.selector) {
      last.at_any_version |= dependency.at_any_version;
      return;
    }
  }
  Work& work = *dependency.work;
  work.reads.push_back(table_.emplace_hint(next, topic, std::move(dependency)));
}

std::size_t Dependencies::count_of(std::uint64_t topic) const {
  constexpr std::size_t kEnough = 16;
  std::size_t count = 0;
  for (auto at = table_.lower_bound(topic);
       count < kEnough && at != table_.end() && at->first == topic; ++at) {
    ++count;
  }
  return count;
}

void Dependencies::wake_topic(const Source& source, std::uint64_t topic, const Object& object,
                              const Audience& audience) const {
  for (auto at = table_.lower_bound(topic); at != table_.end() && at->first == topic; ++at) {
    const Dependency& dependency = at->second;
    Work& work = *dependency.work;
    if (!dependency.at_any_version && !audience.includes(work.queue)) continue;
    if (dependency.selector && !dependency.selector->matches(object.labels())) continue;
    note_cause(work, {source.id, object.key()});
    work.queue->wake(work);
  }
}

void Dependencies::wake_selections(const Source& source, const Object& object,
                                   const Audience& audience) const {
  const auto wake = [&](Topic topic, std::initializer_list<std::string_view> parts) {
    wake_topic(source, topic_of(source.id, topic, parts), object, audience);
  };
  if (source.is_searched) {
    for (const Index& index : source.snapshot.indexes()) {
      for (const std::string& term : index.terms(object)) wake(Topic::term, {index.name, term});
    }
  }
  if (!source.is_listed) return;
  for (const std::string_view ns : {std::string_view(), object.ns()}) {
    wake(Topic::list, {ns});
    for (const Member& label : object.labels().members()) {
      wake(Topic::list, {ns, label.name(), label.value.as_string()});
    }
    if (object.ns().empty()) return;
  }
}

}  // namespace keelson::controller
