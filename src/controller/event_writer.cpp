#include "src/controller/event_writer.h"

#include <algorithm>

#include "keelson/api/names.h"
#include "keelson/base/log.h"
#include "keelson/cache/cache.h"

#include "src/controller/describe.h"

namespace keelson::controller {
namespace {

constexpr std::size_t kMaxWaitingEvents = 1000;
constexpr std::size_t kMaxRemembered = 4096;
constexpr std::size_t kMaxMessageBytes = 1024;
constexpr int kBurstPerObject = 25;
constexpr Duration kRefillPeriod = 5min;
constexpr Duration kSeriesGap = 10min;
constexpr int kEventTries = 5;

// One writer makes 50 Events a second on a busy loop. More than the rate limit has room for would
// only take turns from the controller's own writes.
std::size_t writers_for(const ClientOptions& client) {
  return std::clamp<std::size_t>(static_cast<std::size_t>(client.qps / 50), 1, 8);
}

Value reference_to(const Object& object) {
  return identity_of(object)
      .metadata()
      .without("deletionTimestamp")
      .with("apiVersion", object.api_version())
      .with("kind", object.kind());
}

Object object_for(const Event& event, const std::string& program, Timestamp time) {
  const Object& about = event.about;
  const std::string& source = event.source.empty() ? program : event.source;
  // An Event is named after its object, but a Role's name, such as "system:node", is not valid
  // there.
  const bool lends_name = is_dns_subdomain(about.name()) && about.name().size() <= 230;
  const std::string name =
      fmt::format("{}.{:x}", lends_name ? about.name() : "object", time.time_since_epoch().count());
  Object object =
      Object::make(resources::events(), about.ns().empty() ? "default" : about.ns(), name);
  if (event.related) object = object.with({"related"}, reference_to(*event.related));
  if (!event.action.empty()) object = object.with({"action"}, event.action);
  return object.with({"involvedObject"}, reference_to(about))
      .with({"type"}, event.is_warning ? "Warning" : "Normal")
      .with({"reason"}, event.reason)
      .with({"message"}, std::string_view(event.message).substr(0, kMaxMessageBytes))
      .with({"source", "component"}, source)
      .with({"reportingComponent"}, source)
      .with({"count"}, 1)
      .with({"firstTimestamp"}, format_timestamp(time))
      .with({"lastTimestamp"}, format_timestamp(time));
}

}  // namespace

std::size_t hash_of(const Event& event) {
  return std::hash<std::string>{}(
      fmt::format("{} {} {} {} {} {}", name_of(event.about), event.about.uid(), event.reason,
                  event.message, event.source, event.related ? name_of(*event.related) : ""));
}

EventWriter::EventWriter(Client client, std::string source, std::function<Timestamp()> clock)
    : client_(std::move(client)),
      source_(std::move(source)),
      clock_(std::move(clock)),
      dropped_("keelson_events_dropped_total", "Events that were not written.") {}

void EventWriter::record(const Event& event) {
  if (waiting_.size() >= kMaxWaitingEvents || !within_rate(event)) {
    dropped_.add();
    return;
  }
  waiting_.push_back(event);
  waiting_.back().about = identity_of(event.about);
  if (event.related) waiting_.back().related = identity_of(*event.related);
  if (writing_.size() < writers_for(client_.options())) writing_.spawn(write_all());
}

// Warnings have a limit of their own, or the Events for a Job's Pods would hide why it has failed.
bool EventWriter::within_rate(const Event& event) {
  if (rested_at_.size() >= kMaxRemembered) rested_at_.clear();
  Instant& rested = rested_at_[std::hash<std::string>{}(
      fmt::format("{} {} {}", name_of(event.about), event.about.uid(), event.is_warning))];
  const Instant next = std::max(rested, now()) + kRefillPeriod;
  if (next > now() + kBurstPerObject * kRefillPeriod) return false;
  rested = next;
  return true;
}

Task<> EventWriter::write_all() {
  while (true) {
    // A repeat must find the series that its forerunner has begun.
    const auto next = std::ranges::find_if(
        waiting_, [&](const Event& each) { return !in_flight_.contains(hash_of(each)); });
    if (next == waiting_.end()) break;
    const Event event = std::move(*next);
    waiting_.erase(next);
    if (now() < paused_until_) {
      dropped_.add();
      continue;
    }
    const auto claim = in_flight_.insert(hash_of(event)).first;
    Result<> written = co_await write(event);
    for (int tries = 1; tries < kEventTries && !written && written.error().code() == 0; ++tries) {
      co_await sleep_for(tries * 1s);
      written = co_await write(event);
    }
    in_flight_.erase(claim);
    if (written) continue;
    dropped_.add();
    if (written.error().reason() != "Forbidden") continue;
    paused_until_ = now() + 1min;
    if (!std::exchange(has_reported_refusal_, true)) {
      log::info("Events are refused, so they go only to this log",
                {{"error", written.error().message()}});
    }
  }
}

Task<Result<>> EventWriter::write(Event event) {
  const Timestamp time = clock_();
  const Object object = object_for(event, source_, time);
  const std::size_t hash = hash_of(event);
  if (series_.size() >= kMaxRemembered) series_.clear();
  Series series = series_[hash];
  const WriteOptions options{.answer = WriteOptions::Answer::metadata};
  bool is_counted = false;
  if (series.count > 0 && now() - series.last < kSeriesGap) {
    const Value again =
        Value::map({{"count", ++series.count}, {"lastTimestamp", format_timestamp(time)}});
    is_counted = (co_await client_.patch(resources::events(), Key(object.ns(), series.name),
                                         PatchType::merge, again, options))
                     .has_value();
  }
  if (!is_counted) {
    KEELSON_CO_CHECK(co_await client_.create(resources::events(), object, options));
    series = {.name = std::string(object.name()), .count = 1};
  }
  series.last = now();
  series_[hash] = std::move(series);
  co_return {};
}

}  // namespace keelson::controller
