#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "keelson/async/scope.h"
#include "keelson/cache/field_mask.h"
#include "keelson/client/client.h"
#include "keelson/controller/write.h"

namespace keelson::controller {

// Reads objects from the API server, past every cache. Keys that want one object at about the same
// time share a request, so deleting a thousand copies of a source does not read it a thousand
// times.
class LiveReader {
 public:
  // Whether a request that was sent before the call will do.
  enum class Freshness : std::uint8_t { in_flight, sent_later };

  // `lister` is the client of the caches.
  explicit LiveReader(Client lister) : lister_(std::move(lister)) {}

  // Gives nothing when it certainly does not exist.
  Task<Result<std::optional<Object>>> get(Client client, Resource resource, Key key,
                                          Freshness freshness);
  // Fails with the code 409 when the server's answer is not the one expected.
  Task<Result<>> check(Client client, Resource resource, LiveRead read);
  // The same for Plan::require_none_listed(), which is given these fields.
  Task<Result<>> check_listed(LiveRead read, FieldMask fields);
  // The same for Plan::require_served().
  Task<Result<>> check_served(LiveRead read);

  // Called when that finds discovery changed.
  std::function<void()> on_stale_discovery;

 private:
  struct Question {
    Resource resource;
    // An empty name asks for the whole namespace.
    Key key;
    // Otherwise only the metadata of a whole namespace is asked for.
    bool lists_fields = false;

    friend auto operator<=>(const Question&, const Question&) = default;
  };
  using Answer = Result<std::vector<Object>>;
  struct Request {
    std::shared_ptr<const Answer> answer;
    Signal answered;
    // What all who wait for it need, if the question `lists_fields`.
    FieldMask fields;
  };
  struct Requests {
    std::shared_ptr<Request> sent;
    std::shared_ptr<Request> next;
  };

  Task<std::shared_ptr<const Answer>> ask(Client client, Question question, Freshness freshness,
                                          FieldMask fields = {});
  Task<bool> holds_in_another_version(Resource resource, LiveRead read);
  Task<> send_all(Client client, Question question);
  Task<Answer> send(Client client, Question question);
  Task<Answer> list_fields(Question question, FieldMask fields);

  Client lister_;
  std::map<Question, Requests> requests_;
  // By the client's name: the resources that it may not get.
  std::set<std::pair<std::string, Resource>> forbidden_;
  Scope sending_;
};

}  // namespace keelson::controller
