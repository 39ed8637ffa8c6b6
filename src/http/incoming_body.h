#pragma once

#include <memory>
#include <optional>
#include <string>

#include "keelson/async/signal.h"
#include "keelson/http/message.h"

namespace keelson::http {

// A body on its way from a connection to its reader. Both own it, since either may be dropped
// first.
struct IncomingBody {
  virtual ~IncomingBody() = default;

  // The reader took this many bytes, which makes room for more.
  virtual void on_taken(std::size_t /*count*/) { changed.notify(); }
  // The reader has gone.
  virtual void on_dropped() {}

  // It changes nothing once the body has ended or failed.
  void fail(const Error& reason);

  std::string unread;
  bool ended = false;
  std::optional<Error> failure;
  Signal changed;
};

// With `idle_timeout`, a read fails when nothing comes for that long.
std::unique_ptr<Body::Source> source_of(std::shared_ptr<IncomingBody> incoming,
                                        std::optional<Duration> idle_timeout = {});

// A connection's failure as the reader of a body sees it.
Error cut_short(const Error& cause);

}  // namespace keelson::http
