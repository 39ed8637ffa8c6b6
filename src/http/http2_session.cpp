#include "src/http/http2_session.h"

#include <nghttp2/nghttp2.h>

#include <array>
#include <bit>

#include "keelson/base/text.h"

namespace keelson::http {
namespace {

// The flow-control window, which is the most that a stream buffers when nobody reads it.
constexpr std::uint32_t kClientStreamWindow = 1U << 20U;
constexpr std::uint32_t kServerStreamWindow = 256U << 10U;
constexpr std::int32_t kConnectionWindow = 1U << 30U;
// A peer that provokes this many frames without reading them is flooding us.
constexpr std::size_t kMostQueuedFrames = 10'000;
constexpr std::size_t kFrameHeadBytes = 9;
// What HTTP/2 charges for each field, beside its text.
constexpr std::size_t kFieldOverhead = 32;

std::string_view as_text(const std::uint8_t* bytes, std::size_t size) {
  return {std::bit_cast<const char*>(bytes), size};
}

// Views of fields, which nghttp2 copies when they are submitted.
class FieldList {
 public:
  explicit FieldList(const Headers& headers) { fields_.reserve(headers.fields().size() + 5); }

  void add(std::string_view name, std::string_view value) {
    fields_.push_back({std::bit_cast<std::uint8_t*>(name.data()),
                       std::bit_cast<std::uint8_t*>(value.data()), name.size(), value.size(),
                       NGHTTP2_NV_FLAG_NONE});
  }
  void add_rest(const Headers& headers, std::optional<std::size_t> length) {
    for (const auto& [name, value] : headers.fields()) {
      if (!is_connection_field(name)) add(name, value);
    }
    if (!length) return;
    length_ = std::to_string(*length);
    add("content-length", length_);
  }
  const nghttp2_nv* data() const { return fields_.data(); }
  std::size_t size() const { return fields_.size(); }

 private:
  std::vector<nghttp2_nv> fields_;
  std::string length_;
};

void keep_field(Head& head, std::string_view name, std::string_view value) {
  if (name == ":status") {
    head.status = static_cast<int>(parse_integer(value).value_or(0));
  } else if (name == ":method") {
    head.method = value;
  } else if (name == ":path") {
    head.target = value;
  } else if (name == ":authority") {
    head.headers.add("host", value);
  } else if (!name.starts_with(':')) {
    // nghttp2 has checked the number, and will check the body against it.
    if (name == "content-length") head.length = parse_integer(value);
    head.headers.add(name, value);
  }
}

Error http2_error(ssize_t code) {
  return fail("HTTP/2 failed: {}", nghttp2_strerror(static_cast<int>(code)));
}

}  // namespace

// The callbacks only record what happened and notify signals, so that nothing re-enters nghttp2.
struct Http2Session::Callbacks {
  static Http2Session& owner(void* data) { return *static_cast<Http2Session*>(data); }

  static Http2Stream* find(void* data, std::int32_t id) {
    const auto found = owner(data).streams_.find(id);
    return found == owner(data).streams_.end() ? nullptr : found->second.get();
  }

  static int on_head_begun(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    if (owner(data).options_.server && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      owner(data).open(frame->hd.stream_id);
      owner(data).head_began_ = owner(data).last_heard_;
    }
    return 0;
  }

  static int on_field(nghttp2_session* /*session*/, const nghttp2_frame* frame,
                      const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                      std::size_t value_size, std::uint8_t /*flags*/, void* data) {
    Http2Stream* stream = find(data, frame->hd.stream_id);
    if (stream == nullptr) return 0;
    const Options& options = owner(data).options_;
    stream->head_bytes += name_size + value_size + kFieldOverhead;
    if (stream->head_bytes > options.max_head_bytes) {
      // A server reads a little past the limit on headers, so that it can answer 431.
      const bool read_on = options.server && stream->head_bytes / 4 < options.max_head_bytes;
      return read_on ? 0 : NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    if (!stream->has_head) {
      // A request's values stay as they are, since the user "admin " is not "admin".
      const std::string_view text = as_text(value, value_size);
      keep_field(stream->head, as_text(name, name_size), options.server ? text : trim(text));
    }
    return 0;
  }

  static void on_head(Http2Session& self, Http2Stream& stream) {
    if (self.options_.server) {
      self.head_began_.reset();
      self.events_.requests.push_back(self.streams_.at(stream.id));
      self.changed_.notify();
    } else if (stream.head.status < 200) {
      stream.head = {};
      return;
    }
    stream.has_head = true;
  }

  static int on_frame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    const nghttp2_frame_hd& about = frame->hd;
    if (about.type == NGHTTP2_SETTINGS && !std::exchange(owner(data).has_settings_, true)) {
      owner(data).changed_.notify();
    }
    if (about.type != NGHTTP2_HEADERS && about.type != NGHTTP2_DATA) return 0;
    Http2Stream* stream = find(data, about.stream_id);
    if (stream == nullptr) return 0;
    if (about.type == NGHTTP2_HEADERS && !stream->has_head) on_head(owner(data), *stream);
    if ((about.flags & NGHTTP2_FLAG_END_STREAM) != 0) stream->ended = true;
    stream->changed.notify();
    return 0;
  }

  static int on_data(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t id,
                     const std::uint8_t* bytes, std::size_t size, void* data) {
    nghttp2_session_consume_connection(session, size);
    if (Http2Stream* stream = find(data, id)) {
      stream->unread += as_text(bytes, size);
      stream->changed.notify();
    }
    return 0;
  }

  static int on_closed(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t code,
                       void* data) {
    Http2Session& self = owner(data);
    Http2Stream* stream = find(data, id);
    if (stream == nullptr) return 0;
    stream->session = nullptr;
    if (code == NGHTTP2_REFUSED_STREAM && !stream->has_head) {
      stream->fail(Error("the server did not take the request", "Unsent"));
    } else if (!stream->ended) {
      stream->fail(keelson::fail("the stream was reset ({})", nghttp2_http2_strerror(code)));
    }
    if (self.options_.server) {
      if (!stream->has_head) self.head_began_.reset();
      self.events_.closed.push_back(id);
      self.changed_.notify();
    }
    self.streams_.erase(id);
    return 0;
  }

  static ssize_t measure_data(nghttp2_session* /*session*/, std::int32_t id,
                              std::uint8_t* /*buffer*/, std::size_t room, std::uint32_t* flags,
                              nghttp2_data_source* /*source*/, void* data) {
    const Http2Stream* stream = find(data, id);
    if (stream == nullptr || (stream->unsent.empty() && !stream->unsent_is_last)) {
      return NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream->unsent_is_last && stream->unsent.size() <= room) *flags |= NGHTTP2_DATA_FLAG_EOF;
    return static_cast<ssize_t>(std::min(room, stream->unsent.size()));
  }

  static int write_data(nghttp2_session* /*session*/, nghttp2_frame* frame,
                        const std::uint8_t* frame_head, std::size_t size,
                        nghttp2_data_source* /*source*/, void* data) {
    Http2Stream* stream = find(data, frame->hd.stream_id);
    if (stream == nullptr) return NGHTTP2_ERR_CALLBACK_FAILURE;
    Channel& channel = *owner(data).channel_;
    channel.write(as_text(frame_head, kFrameHeadBytes));
    channel.write(stream->unsent.substr(0, size));
    stream->unsent.remove_prefix(size);
    if (stream->unsent.empty()) {
      stream->sent_all = stream->unsent_is_last;
      stream->request.reset();
      stream->sent.notify();
    }
    return channel.congested() ? NGHTTP2_ERR_PAUSE : 0;
  }

  static nghttp2_session* make_session(Http2Session* self) {
    nghttp2_session_callbacks* callbacks = nullptr;
    nghttp2_option* option = nullptr;
    if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&option) != 0) {
      fatal("out of memory");
    }
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_head_begun);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_closed);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, write_data);
    nghttp2_option_set_no_auto_window_update(option, 1);
    // Go sends and accepts values with a space at either end, such as a token that was pasted so.
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(option, 1);
    nghttp2_option_set_no_closed_streams(option, 1);
    nghttp2_option_set_max_send_header_block_length(option, kMaxResponseHeadBytes);
    nghttp2_session* session = nullptr;
    const auto make =
        self->options_.server ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
    if (make(&session, callbacks, self, option) != 0) fatal("out of memory");
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);
    return session;
  }
};

void Http2Stream::on_taken(std::size_t count) {
  if (session == nullptr || ended) return;
  nghttp2_session_consume_stream(session->session_, id, count);
  if (nghttp2_session_want_write(session->session_) != 0) session->queued_.notify();
}

void Http2Stream::on_dropped() {
  // A handler that drops the request's body still has to answer.
  if (session != nullptr && !session->options_.server) reset(Ending::cancelled);
}

void Http2Stream::reset(Ending ending) {
  unsent = {};
  unsent_is_last = false;
  if (session == nullptr) return;
  constexpr std::array kCodes = {NGHTTP2_NO_ERROR, NGHTTP2_CANCEL, NGHTTP2_INTERNAL_ERROR};
  nghttp2_submit_rst_stream(session->session_, NGHTTP2_FLAG_NONE, id,
                            kCodes.at(std::to_underlying(ending)));
  session->queued_.notify();
}

Http2Session::Http2Session(Channel* channel, Options options)
    : channel_(channel), options_(options), session_(Callbacks::make_session(this)) {
  announce();
  tasks_.spawn(write_frames());
  tasks_.spawn(read_frames());
}

Http2Session::~Http2Session() {
  fail(Error("the connection was closed"));
  tasks_.cancel();
  nghttp2_session_del(session_);
}

void Http2Session::announce() {
  using Setting = nghttp2_settings_entry;
  const std::array settings = {options_.server
                                   ? Setting{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS,
                                             static_cast<std::uint32_t>(options_.max_streams)}
                                   : Setting{NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
                               Setting{NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE,
                                       options_.server ? kServerStreamWindow : kClientStreamWindow},
                               Setting{NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE,
                                       static_cast<std::uint32_t>(options_.max_head_bytes)}};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), settings.size());
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, kConnectionWindow);
}

void Http2Session::fail(const Error& reason) {
  if (failure_) return;
  // The error's reason is dropped: one such as "Unsent" would not be true of every request on the
  // connection.
  failure_ = Error(reason.message());
  for (const auto& [id, stream] : std::exchange(streams_, {})) {
    stream->session = nullptr;
    stream->fail(*failure_);
  }
  changed_.notify();
}

Http2Session::Stream Http2Session::open(std::int32_t id) {
  auto stream = std::make_shared<Http2Stream>();
  stream->session = this;
  stream->id = id;
  streams_.emplace(id, stream);
  return stream;
}

bool Http2Session::has_room() const {
  return !failure_ && nghttp2_session_check_request_allowed(session_) != 0 &&
         streams_.size() <
             nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

Http2Session::Stream Http2Session::request(std::shared_ptr<const Request> request,
                                           std::string_view authority) {
  FieldList fields(request->headers);
  fields.add(":method", request->method);
  fields.add(":scheme", "https");
  fields.add(":authority", authority);
  fields.add(":path", request->target);
  fields.add_rest(request->headers, length_to_declare(*request));
  const nghttp2_data_provider body{.read_callback = Callbacks::measure_data};
  const std::int32_t id = nghttp2_submit_request(session_, nullptr, fields.data(), fields.size(),
                                                 request->body.empty() ? nullptr : &body, nullptr);
  if (id < 0) fatal(http2_error(id).message());
  Stream stream = open(id);
  if (!request->body.empty()) {
    stream->unsent = request->body;
    stream->unsent_is_last = true;
    stream->request = std::move(request);
  }
  queued_.notify();
  return stream;
}

void Http2Session::ping() {
  nghttp2_submit_ping(session_, NGHTTP2_FLAG_NONE, nullptr);
  queued_.notify();
}

void Http2Session::respond(Http2Stream& stream, const Head& head) {
  const std::string status = std::to_string(head.status);
  FieldList fields(head.headers);
  fields.add(":status", status);
  fields.add_rest(head.headers, head.length);
  const nghttp2_data_provider body{.read_callback = Callbacks::measure_data};
  nghttp2_submit_response(session_, stream.id, fields.data(), fields.size(), &body);
  produce();
}

void Http2Session::send(Http2Stream& stream, std::string_view bytes, bool last) {
  stream.unsent = bytes;
  stream.unsent_is_last = last;
  nghttp2_session_resume_data(session_, stream.id);
  produce();
}

void Http2Session::go_away() {
  nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE,
                        nghttp2_session_get_last_proc_stream_id(session_), NGHTTP2_NO_ERROR,
                        nullptr, 0);
  produce();
}

void Http2Session::produce() {
  while (!failure_ && !channel_->congested()) {
    const std::uint8_t* bytes = nullptr;
    const ssize_t size = nghttp2_session_mem_send(session_, &bytes);
    if (size < 0) return fail(http2_error(size));
    if (size == 0) break;
    channel_->write(as_text(bytes, static_cast<std::size_t>(size)));
  }
  if (channel_->congested()) {
    queued_.notify();
  } else if (nghttp2_session_want_read(session_) == 0 &&
             nghttp2_session_want_write(session_) == 0) {
    fail(Error("the HTTP/2 connection was shut down"));
  }
}

Task<> Http2Session::write_frames() {
  while (!failure_) {
    produce();
    if (!channel_->congested()) {
      co_await queued_.wait();
    } else if (const Result<> sent = co_await channel_->flushed(); !sent) {
      fail(sent.error());
    }
  }
}

// Whether it read anything. Not inlined, to keep the buffer out of the coroutine's frame.
[[gnu::noinline]] Result<bool> Http2Session::receive() {
  std::array<char, kRecordBytes> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  KEELSON_TRY(const std::size_t size, channel_->read_some(buffer));
  if (size == 0) return false;
  last_heard_ = now();
  const ssize_t used =
      nghttp2_session_mem_recv(session_, std::bit_cast<const std::uint8_t*>(buffer.data()), size);
  if (used < 0) return http2_error(used);
  if (options_.server && nghttp2_session_get_outbound_queue_size(session_) >
                             kMostQueuedFrames + options_.max_streams) {
    return http2_error(NGHTTP2_ERR_FLOODED);
  }
  return true;
}

Task<> Http2Session::read_frames() {
  while (!failure_) {
    const Result<bool> received = receive();
    if (!received) {
      fail(received.error());
    } else if (!*received) {
      if (head_began_) changed_.notify();
      queued_.notify();
      co_await channel_->readable();
    }
  }
}

}  // namespace keelson::http
