#include "src/controller/live_reader.h"

#include <algorithm>

#include "keelson/async/loop.h"
#include "keelson/base/text.h"
#include "keelson/client/streams.h"

namespace keelson::controller {
namespace {

// Keys that keep coming would otherwise have the server list a large collection without a break.
// During the pause they gather for the next list.
constexpr Duration kPausePerListedObject = std::chrono::microseconds(100);

bool is_as_expected(const LiveRead& read, const std::vector<Object>& found) {
  if (read.expect == LiveRead::Expect::none || read.expect == LiveRead::Expect::none_listed)
    return read.matches ? std::ranges::none_of(found, read.matches) : found.empty();
  const std::string_view uid = read.object.uid();
  const auto same = std::ranges::find_if(
      found, [&](const Object& object) { return uid.empty() || object.uid() == uid; });
  if (read.expect == LiveRead::Expect::absent) return same == found.end();
  if (same == found.end()) return false;
  if (read.expect == LiveRead::Expect::present) return !same->is_deleting();
  return same->resource_version() == read.object.resource_version();
}

Error contradicted(const LiveRead& read) {
  return Error(read.describe() + ": the API server says otherwise", "Conflict", 409);
}

}  // namespace

Task<Result<std::optional<Object>>> LiveReader::get(Client client, Resource resource, Key key,
                                                    Freshness freshness) {
  if (key.name().empty()) co_return Error("the object to read has no name", "Unsent");
  const std::shared_ptr<const Answer> answer =
      co_await ask(std::move(client), {std::move(resource), std::move(key)}, freshness);
  if (!*answer) co_return answer->error();
  co_return (*answer)->empty() ? std::nullopt : std::optional((*answer)->front());
}

Task<Result<>> LiveReader::check(Client client, Resource resource, LiveRead read) {
  if (read.expect != LiveRead::Expect::none && read.object.name().empty() &&
      read.object.uid().empty()) {
    co_return Error("a live read needs a name or a uid", "Unsent");
  }
  const std::shared_ptr<const Answer> answer =
      co_await ask(std::move(client), {resource, read.object.key()}, Freshness::sent_later);
  if (*answer) co_return is_as_expected(read, **answer) ? Result<>() : contradicted(read);
  const bool may_be_conversion =
      answer->error().code() == 500 && read.object.name().empty() && !resource.group.empty();
  if (may_be_conversion && co_await holds_in_another_version(resource, read)) co_return {};
  co_return answer->error().within(read.describe());
}

// While a CRD's conversion webhook is down, its objects can still be listed in the version in which
// they are stored. Their metadata is the same in each.
Task<bool> LiveReader::holds_in_another_version(Resource resource, LiveRead read) {
  const Result<ApiResources> served = co_await discover_resources(lister_);
  if (!served) co_return false;
  for (const ApiResource& entry : served->entries) {
    const Resource& other = entry.resource;
    if (other == resource || other.qualified_name() != resource.qualified_name()) continue;
    const std::shared_ptr<const Answer> answer =
        co_await ask(lister_, {other, read.object.key()}, Freshness::sent_later);
    if (*answer) co_return is_as_expected(read, **answer);
  }
  co_return false;
}

Task<Result<>> LiveReader::check_listed(LiveRead read, FieldMask fields) {
  const std::shared_ptr<const Answer> answer = co_await ask(
      lister_, {read.resource, read.object.key(), true}, Freshness::sent_later, std::move(fields));
  if (!*answer) co_return answer->error().within(read.describe());
  co_return is_as_expected(read, **answer) ? Result<>() : contradicted(read);
}

Task<Result<>> LiveReader::check_served(LiveRead read) {
  KEELSON_CO_TRY(const ApiResources served, co_await discover_resources(lister_));
  if (served == *read.served) co_return {};
  if (on_stale_discovery) on_stale_discovery();
  co_return contradicted(read);
}

Task<std::shared_ptr<const LiveReader::Answer>> LiveReader::ask(Client client, Question question,
                                                                Freshness freshness,
                                                                FieldMask fields) {
  const auto [at, is_first] = requests_.try_emplace(question);
  Requests& requests = at->second;
  const bool joins = freshness == Freshness::in_flight && requests.sent;
  if (!joins && !requests.next) {
    requests.next = std::make_shared<Request>();
    requests.next->fields = std::move(fields);
  } else if (!joins) {
    requests.next->fields = requests.next->fields.merged(fields);
  }
  const std::shared_ptr<Request> request = joins ? requests.sent : requests.next;
  // The request is not this task's own, so that cancelling one key does not strand the others.
  if (is_first) sending_.spawn(send_all(std::move(client), std::move(question)));
  while (!request->answer) co_await request->answered.wait();
  co_return request->answer;
}

Task<> LiveReader::send_all(Client client, Question question) {
  Requests& requests = requests_.at(question);
  while (requests.next) {
    requests.sent = std::exchange(requests.next, nullptr);
    Task<Answer> sending = question.lists_fields ? list_fields(question, requests.sent->fields)
                                                 : send(client, question);
    requests.sent->answer = std::make_shared<const Answer>(co_await sending);
    requests.sent->answered.notify();
    if (question.lists_fields && *requests.sent->answer)
      co_await sleep_for(kPausePerListedObject * std::ssize(**requests.sent->answer));
  }
  requests_.erase(question);
}

// This tries a get, and falls back on a list by name in two cases. After a 403, because every
// program that has a cache may list. And after a 404 that does not name the object, because a path
// that is not served gives 404 too, which proves nothing about the object.
Task<LiveReader::Answer> LiveReader::send(Client client, Question question) {
  const Resource& resource = question.resource;
  const Key& key = question.key;
  Query query{
      .resource = resource, .ns = std::string(key.ns()), .metadata_only = key.name().empty()};
  if (query.metadata_only) co_return co_await lister_.list(std::move(query));
  if (!forbidden_.contains({client.options().name, resource})) {
    const Result<Object> object = co_await client.get(resource, key);
    if (object) co_return std::vector{*object};
    const Error& error = object.error();
    if (error.code() == 404 && error.message().contains(quote(key.name())))
      co_return std::vector<Object>();
    if (error.code() == 403) forbidden_.emplace(client.options().name, resource);
    if (error.code() != 403 && error.code() != 404) co_return error;
  }
  query.fields = FieldSelector({{.field = "metadata.name", .value = std::string(key.name())}});
  Answer listed = co_await lister_.list(std::move(query));
  // The right to get may come back, and may be the only one that this program has.
  if (!listed && listed.error().code() == 403) forbidden_.erase({client.options().name, resource});
  co_return listed;
}

// Each object is cut down as it arrives, so that a large namespace is never in memory whole.
Task<LiveReader::Answer> LiveReader::list_fields(Question question, FieldMask fields) {
  std::vector<Object> objects;
  Listing listing{.query = {.resource = question.resource, .ns = std::string(question.key.ns())},
                  .decoding = {.protobuf = lister_.options().protobuf, .outline = fields.outline()},
                  .begin = [&] { objects.clear(); },
                  .item = [&](const Object& object) { objects.push_back(fields.select(object)); },
                  .idle_timeout = lister_.options().timeout};
  Result<std::string> version = co_await list_in_pages(lister_, listing);
  if (!version && version.error().reason() == kUnknownField) {
    listing.decoding.protobuf = false;
    version = co_await list_in_pages(lister_, listing);
  }
  KEELSON_CO_CHECK(std::move(version));
  co_return std::move(objects);
}

}  // namespace keelson::controller
