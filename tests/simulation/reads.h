#pragma once

#include "keelson/http/url.h"

#include "tests/simulation/fake_server.h"

// The fake API server's lists and watches.
namespace keelson::simulation {

// Some of a table's objects, in the form that was asked for.
struct Selection {
  Store::Table* table;
  Query query;

  bool holds(const std::optional<Object>& object) const;
  Value shown(const Object& object) const;
};

// Whether a cache for that query holds the object.
bool matches(const Query& query, const Object& object);
Value status_of(const Error& refusal);

Result<http::Response> answer_list(const Store& store, const Selection& selection,
                                   const http::Target& target, const ServerOptions& options);
Result<http::Response> answer_watch(const Store& store, Selection selection,
                                    const http::Target& target, const ServerOptions& options);

}  // namespace keelson::simulation
