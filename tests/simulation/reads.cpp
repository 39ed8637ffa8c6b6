#include "tests/simulation/reads.h"

#include <algorithm>

#include "keelson/base/text.h"
#include "keelson/client/streams.h"
#include "keelson/value/json.h"

namespace keelson::simulation {
namespace {

constexpr Duration kBetweenBookmarks = 1min;

Error expired() { return Error("too old resource version", "Expired", 410); }

std::int64_t number_in(const http::Target& target, std::string_view name, std::int64_t otherwise) {
  return parse_integer(target.parameter(name)).value_or(otherwise);
}

Result<std::int64_t> version_to_list(const Store& store, const http::Target& target,
                                     const ServerOptions& options) {
  const std::int64_t least = number_in(target, "resourceVersion", store.version());
  if (least > store.version()) return Error("too large resource version", kVersionTooLarge, 504);
  return options.lags ? std::max(least, store.oldest_version()) : store.version();
}

void append_event(std::string& out, std::string_view type, const Value& object) {
  out.append(R"({"type":")").append(type).append(R"(","object":)");
  append_json(out, object);
  out.append("}\n");
}

// Gives one event at a time, so that the network can come between any two.
class WatchBody final : public http::Body::Source {
 public:
  WatchBody(const Store* store, Selection selection, std::int64_t version, Duration lifetime)
      : store_(store),
        selection_(std::move(selection)),
        version_(version),
        end_(now() + lifetime) {}

  void begin_with_objects() {
    const Objects objects = selection_.table->objects_at(version_);
    for (const auto& [key, object] : objects) {
      if (selection_.holds(object)) append_event(next_, "ADDED", selection_.shown(object));
    }
    append_event(next_, "BOOKMARK",
                 bookmark().with({"metadata", "annotations", "k8s.io/initial-events-end"}, "true"));
  }

  Task<Result<std::string_view>> read() override {
    while (next_.empty() && now() < end_) {
      if (store_->restores() != restores_) co_return Error("the connection was reset");
      Store::Table& table = *selection_.table;
      if (const std::size_t at = table.position_of(version_); at < table.history.size()) {
        tell(table.history[at]);
      } else if (now() >= bookmark_due_) {
        tell_progress();
      } else {
        co_await table.grown.wait_until(std::min(end_, bookmark_due_));
      }
    }
    given_ = std::exchange(next_, {});
    co_return std::string_view(given_);
  }

 private:
  Value bookmark() const {
    const Value blank = selection_.shown(Object::make(selection_.query.resource, "", ""));
    return blank.with("metadata", Value::map({{"resourceVersion", std::to_string(version_)}}));
  }

  void tell_progress() {
    bookmark_due_ = now() + kBetweenBookmarks;
    // A watch from the future is silent until the store has passed its version.
    if (version_ >= store_->version()) return;
    version_ = store_->version();
    append_event(next_, "BOOKMARK", bookmark());
  }

  void tell(const Commit& commit) {
    version_ = commit.version;
    const bool was_held = selection_.holds(commit.before);
    if (selection_.holds(commit.after)) {
      append_event(next_, was_held ? "MODIFIED" : "ADDED", selection_.shown(*commit.after));
    } else if (was_held) {
      append_event(next_, "DELETED",
                   selection_.shown(*commit.before)
                       .with({"metadata", "resourceVersion"}, std::to_string(version_)));
    }
  }

  const Store* store_;
  std::size_t restores_ = store_->restores();
  Selection selection_;
  std::int64_t version_;
  Instant end_;
  Instant bookmark_due_ = now() + kBetweenBookmarks;
  std::string next_;
  std::string given_;
};

}  // namespace

bool matches(const Query& query, const Object& object) {
  return (query.ns.empty() || query.ns == object.ns()) && query.labels.matches(object.labels()) &&
         query.fields.matches(object.value());
}

bool Selection::holds(const std::optional<Object>& object) const {
  return object && matches(query, *object);
}

Value Selection::shown(const Object& object) const {
  if (!query.metadata_only) return object.value();
  return Value::map({{"apiVersion", "meta.k8s.io/v1"},
                     {"kind", "PartialObjectMetadata"},
                     {"metadata", object.metadata()}});
}

Value status_of(const Error& refusal) {
  Value status = Value::map({{"apiVersion", "v1"},
                             {"code", refusal.code()},
                             {"kind", "Status"},
                             {"message", refusal.message()},
                             {"reason", refusal.reason()}});
  const bool is_too_large = refusal.reason() == kVersionTooLarge;
  if (refusal.reason() != "NamespaceTerminating" && !is_too_large) return status;
  return status.with("reason", is_too_large ? "Timeout" : "Forbidden")
      .with({"details", "causes"}, Value::array({Value::map({{"reason", refusal.reason()}})}));
}

// A further page's token is "<version> <how many objects lie before it>".
Result<http::Response> answer_list(const Store& store, const Selection& selection,
                                   const http::Target& target, const ServerOptions& options) {
  const auto token = split(target.parameter("continue"), ' ');
  const bool continues = token.size() == 2;
  KEELSON_TRY(const std::int64_t latest, version_to_list(store, target, options));
  const std::int64_t version = continues ? parse_integer(token[0]).value_or(0) : latest;
  if (version < store.oldest_version()) return expired();
  const std::int64_t first = continues ? parse_integer(token[1]).value_or(0) : 0;
  const auto limit = std::min<std::size_t>(number_in(target, "limit", 0), options.largest_page);

  Value metadata = Value::map({{"resourceVersion", std::to_string(version)}});
  std::vector<Value> items;
  std::int64_t position = -1;
  const Objects objects = selection.table->objects_at(version);
  for (const auto& [key, object] : objects) {
    if (++position < first || !selection.holds(object)) continue;
    if (limit > 0 && items.size() == limit) {
      metadata = metadata.with("continue", fmt::format("{} {}", version, position));
      break;
    }
    items.push_back(selection.shown(object));
  }
  return http::Response{.body = to_json(Value::map(
                            {{"items", Value::array(std::move(items))}, {"metadata", metadata}}))};
}

Result<http::Response> answer_watch(const Store& store, Selection selection,
                                    const http::Target& target, const ServerOptions& options) {
  const bool lists = target.parameter("sendInitialEvents") == "true";
  if (lists && !options.streams_lists) return Error("no streaming lists", "Invalid", 422);
  std::int64_t version = number_in(target, "resourceVersion", store.version());
  if (lists) {
    KEELSON_TRY(version, version_to_list(store, target, options));
  }
  if (version < store.oldest_version()) {
    std::string event;
    append_event(event, "ERROR", status_of(expired()));
    return http::Response{.body = std::move(event)};
  }
  auto body = std::make_unique<WatchBody>(&store, std::move(selection), version,
                                          1s * number_in(target, "timeoutSeconds", 1800));
  if (lists) body->begin_with_objects();
  return http::Response{.body = http::Body(std::move(body))};
}

}  // namespace keelson::simulation
