#include "src/controller/dependencies.h"

#include <limits>

#include "src/controller/queue.h"

namespace keelson::controller {
namespace {

enum class Topic : std::uint8_t { object, term, list };

std::uint64_t topic_of(const Source& source, Topic topic,
                       std::initializer_list<std::string_view> parts) {
  constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;
  std::uint64_t hash = (source.id * 4) + static_cast<std::uint64_t>(topic);
  for (const std::string_view part : parts) {
    hash = (hash * kOddMultiplier) + std::hash<std::string_view>{}(part);
  }
  return hash;
}

// A write's event may come before the reply that names the object.
bool may_have_written(const Work& work, const Source& source, const Key& key) {
  const std::uint64_t mark = source.mark_of(key);
  return (work.sources_written & source.bit()) != 0 &&
         (work.place == Work::Place::running || (work.objects_written & mark) == mark);
}

}  // namespace

void Dependencies::read_object(Work& work, const Source& source, const Key& key,
                               bool at_any_version) {
  add(topic_of(source, Topic::object, {key.text()}),
      {.work = &work, .at_any_version = at_any_version});
}

void Dependencies::read_term(Work& work, Source& source, std::string_view index,
                             std::string_view term) {
  source.is_searched = true;
  add(topic_of(source, Topic::term, {index, term}), {.work = &work});
}

// A selector is filed under one label that it requires, the one that fewest others are under.
void Dependencies::read_list(Work& work, Source& source, std::string_view ns,
                             const LabelSelector& selector) {
  source.is_listed = true;
  const LabelSelector::Requirement* anchor = nullptr;
  std::size_t fewest = std::numeric_limits<std::size_t>::max();
  for (const auto& requirement : selector.requirements()) {
    if (requirement.op != LabelSelector::Operator::in || requirement.values.empty()) continue;
    const std::size_t others =
        crowd(topic_of(source, Topic::list, {ns, requirement.key, requirement.values.front()}));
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
    add(topic_of(source, Topic::list, {ns}), dependency);
    return;
  }
  for (const std::string& text : anchor->values) {
    add(topic_of(source, Topic::list, {ns, anchor->key, text}), dependency);
  }
}

void Dependencies::forget(Work& work) {
  for (const auto read : work.reads) table_.erase(read);
  work.reads.clear();
  work.sources_read = 0;
}

void Dependencies::wake(const Source& source, const Change& change, bool is_material) const {
  const Object& latest = change.latest();
  wake_topic(source, topic_of(source, Topic::object, {latest.key().text()}), latest, is_material);
  if (!is_material) return;
  if (change.before) wake_selections(source, *change.before);
  if (change.after) wake_selections(source, *change.after);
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

std::size_t Dependencies::crowd(std::uint64_t topic) const {
  constexpr std::size_t kEnough = 16;
  std::size_t count = 0;
  for (auto at = table_.lower_bound(topic);
       count < kEnough && at != table_.end() && at->first == topic; ++at) {
    ++count;
  }
  return count;
}

void Dependencies::wake_topic(const Source& source, std::uint64_t topic, const Object& object,
                              bool is_material) const {
  for (auto at = table_.lower_bound(topic); at != table_.end() && at->first == topic; ++at) {
    const Dependency& dependency = at->second;
    if (!is_material && !dependency.at_any_version) continue;
    if (dependency.selector && !dependency.selector->matches(object.labels())) continue;
    if (!may_have_written(*dependency.work, source, object.key())) dependency.work->streak = 0;
    dependency.work->queue->wake(*dependency.work);
  }
}

void Dependencies::wake_selections(const Source& source, const Object& object) const {
  if (source.is_searched) {
    for (const Index& index : source.snapshot.indexes()) {
      for (const std::string& term : index.terms(object)) {
        wake_topic(source, topic_of(source, Topic::term, {index.name, term}), object);
      }
    }
  }
  if (!source.is_listed) return;
  for (const std::string_view ns : {std::string_view(), object.ns()}) {
    wake_topic(source, topic_of(source, Topic::list, {ns}), object);
    for (const Member& label : object.labels().members()) {
      wake_topic(source, topic_of(source, Topic::list, {ns, label.name(), label.value.as_string()}),
                 object);
    }
    if (object.ns().empty()) return;
  }
}

}  // namespace keelson::controller
