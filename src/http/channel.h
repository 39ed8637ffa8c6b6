#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "keelson/async/scope.h"
#include "keelson/base/file.h"

#include "src/http/tls.h"

namespace keelson::http {

// The most plain text that one TLS record holds.
inline constexpr std::size_t kRecordBytes = 16U << 10U;
// How much one connection reads or writes before it yields to the loop's other tasks.
inline constexpr std::size_t kTurnBytes = 128U << 10U;

// Empties a buffer and frees its memory, so that an idle connection holds none.
inline void release(std::string& buffer) { std::string().swap(buffer); }

// A connected socket, with or without TLS. One loop; one task at a time may read.
//
// Writes are gathered into full records, and whatever is left goes out once the writer waits.
// The orderly end of the input is an error with the reason "Closed".
class Channel {
 public:
  // A peer that takes no byte for `write_timeout` is cut off.
  explicit Channel(Descriptor socket, std::optional<Duration> write_timeout = {});
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // Does the TLS handshake. A second session runs inside the first, as it must through an https
  // proxy.
  Task<Result<>> secure(TlsSession session);
  // The innermost session, if there is one.
  const ssl_st* tls() const { return tls_.get(); }

  // 0 means that the caller must wait for readable().
  Result<std::size_t> read_some(std::span<char> buffer);
  detail::Wait readable(Instant deadline = Instant::max());
  // Appends at least one byte, or fails with the reason "Timeout".
  Task<Result<>> read_into(std::string* out, Instant deadline = Instant::max());
  // Whether the peer has neither sent anything nor closed the connection.
  bool is_quiet();

  // Buffers without limit, so a writer with a lot to send must pause while congested() is true.
  void write(std::string_view bytes);
  bool congested() const;
  // Writes in pieces, and waits whenever it is congested.
  Task<Result<>> write_paced(std::string_view bytes);
  // Sends the parts at once and returns true, with no task and no buffer, when they fit one TLS
  // record and the kernel takes it. Otherwise it buffers them as write() does, and returns false.
  // That saves about a seventh of the CPU that an event costs to many watchers in HTTP/1.1.
  bool write_now(std::initializer_list<std::string_view> parts);
  // Ends when the kernel has all that was written.
  Task<Result<>> flushed();

  // Shuts down the sending side, and gives the peer a moment to do the same. Closing with input
  // unread would send a TCP reset, which can overtake the last response.
  Task<> finish();
  // Fails every read and write, now and later.
  void abort(const Error& reason);

 private:
  struct Bio;

  std::size_t receive(std::span<char> buffer);
  Result<std::size_t> append_some(std::string& out);
  Error read_error(int outcome);
  void encrypt(std::string_view bytes);
  void seal();
  void enqueue(std::string_view bytes);
  std::size_t send(std::string_view bytes);
  std::size_t transmit();
  void send_close_notify();
  void flush_soon();
  Task<> flush();

  Descriptor socket_;
  Pollable events_;
  std::optional<Duration> write_timeout_;
  TlsSession proxy_tls_;
  TlsSession tls_;
  // Plain text that does not yet fill a record, and bytes that the kernel has yet to take.
  std::string record_;
  std::string wire_;
  std::size_t read_budget_ = kTurnBytes;
  bool starved_ = false;
  bool socket_full_ = false;
  bool skips_queue_ = false;
  bool aborted_ = false;
  std::optional<Error> read_failure_;
  std::optional<Error> write_failure_;
  Scope flusher_;
};

}  // namespace keelson::http
