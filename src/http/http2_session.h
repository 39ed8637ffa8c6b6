#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "src/http/channel.h"
#include "src/http/head.h"
#include "src/http/incoming_body.h"

struct nghttp2_session;

namespace keelson::http {

class Http2Session;

// One request and its response. One loop.
struct Http2Stream final : IncomingBody {
  enum class Ending : std::uint8_t { answered, cancelled, failed };

  void on_taken(std::size_t count) override;
  void on_dropped() override;
  // Tells the peer that the stream is over, and forgets what is unsent.
  void reset(Ending ending);

  bool has_unsent() const { return !unsent.empty() || (unsent_is_last && !sent_all); }

  // Null once the stream has closed.
  Http2Session* session = nullptr;
  std::int32_t id = 0;

  // What the peer sent. Past the limit its fields are counted, but not kept.
  Head head;
  std::size_t head_bytes = 0;
  bool has_head = false;

  // What is still to be sent. On a client it points into `request`.
  std::string_view unsent;
  std::shared_ptr<const Request> request;
  bool unsent_is_last = false;
  bool sent_all = false;
  // Notified when nothing is left unsent.
  Signal sent;
};

// An HTTP/2 connection, for either side, on a channel that outlives it. One loop.
//
// A stream's flow-control window opens only as its reader takes bytes. The connection's window
// opens at once, so a stream that nobody reads holds up no other.
class Http2Session {
 public:
  using Stream = std::shared_ptr<Http2Stream>;

  struct Options {
    bool server = false;
    std::size_t max_streams = 0;
    std::size_t max_head_bytes = kMaxResponseHeadBytes;
  };
  // What a server has to act on.
  struct ServerEvents {
    std::vector<Stream> requests;
    std::vector<std::int32_t> closed;
  };

  Http2Session(Channel* channel, Options options);
  Http2Session(const Http2Session&) = delete;
  Http2Session& operator=(const Http2Session&) = delete;
  ~Http2Session();

  // Notified when there are ServerEvents, when the peer's settings arrive, when a head is
  // incomplete, and on failure.
  Signal& changed() { return changed_; }
  // Set once the session has ended, even if it ended cleanly.
  const std::optional<Error>& failure() const { return failure_; }
  // Ends it and all its streams.
  void fail(const Error& reason);

  // For a client.
  bool has_settings() const { return has_settings_; }
  bool has_room() const;
  Instant last_heard() const { return last_heard_; }
  // Call it only when has_room() is true.
  Stream request(std::shared_ptr<const Request> request, std::string_view authority);
  void ping();

  // For a server.
  ServerEvents take_events() { return std::exchange(events_, {}); }
  // When the head that is now arriving began.
  std::optional<Instant> head_began() const { return head_began_; }
  void respond(Http2Stream& stream, const Head& head);
  // Frames as much as flow control and the channel allow; the rest stays in `stream.unsent`.
  void send(Http2Stream& stream, std::string_view bytes, bool last);
  // Refuses new streams, and ends once the open ones have.
  void go_away();

 private:
  friend Http2Stream;
  struct Callbacks;

  void announce();
  Stream open(std::int32_t id);
  Result<bool> receive();
  void produce();
  Task<> read_frames();
  Task<> write_frames();

  Channel* channel_;
  Options options_;
  nghttp2_session* session_ = nullptr;
  std::unordered_map<std::int32_t, Stream> streams_;
  ServerEvents events_;
  bool has_settings_ = false;
  Instant last_heard_ = now();
  std::optional<Instant> head_began_;
  std::optional<Error> failure_;
  Signal changed_;
  Signal queued_;
  Scope tasks_;
};

}  // namespace keelson::http
