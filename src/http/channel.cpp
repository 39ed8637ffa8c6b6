#include "src/http/channel.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

namespace keelson::http {
namespace {

// How much output is buffered before it is sent with one system call.
constexpr std::size_t kBatchBytes = 64U << 10U;
constexpr Duration kGoodbyeTimeout = 1s;

Error closed_by_peer() { return Error("the connection was closed", "Closed"); }

}  // namespace

// Joins OpenSSL to the channel. Its writes never wait, so a session only ever waits to read.
struct Channel::Bio {
  static Channel& channel(BIO* bio) { return *static_cast<Channel*>(BIO_get_data(bio)); }

  static int read(BIO* bio, char* data, int size) {
    BIO_clear_retry_flags(bio);
    const std::size_t count = channel(bio).receive({data, static_cast<std::size_t>(size)});
    if (channel(bio).starved_) BIO_set_retry_read(bio);
    return count > 0 ? static_cast<int>(count) : -1;
  }

  static int write(BIO* bio, const char* data, int size) {
    channel(bio).enqueue({data, static_cast<std::size_t>(size)});
    return size;
  }

  // NOLINTNEXTLINE(google-runtime-int): OpenSSL's signature.
  static long control(BIO* /*bio*/, int command, long /*number*/, void* /*pointer*/) {
    return command == BIO_CTRL_FLUSH ? 1 : 0;
  }

  static const BIO_METHOD* describe() {
    BIO_METHOD* method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "keelson channel");
    BIO_meth_set_read(method, read);
    BIO_meth_set_write(method, write);
    BIO_meth_set_ctrl(method, control);
    return method;
  }

  static BIO* over(Channel* channel) {
    static const BIO_METHOD* const kMethod = describe();
    SSL* outer = channel->proxy_tls_.get();
    BIO* bio = BIO_new(outer != nullptr ? BIO_f_ssl() : kMethod);
    if (bio == nullptr) fatal("out of memory");
    if (outer != nullptr) {
      BIO_set_ssl(bio, outer, BIO_NOCLOSE);
    } else {
      BIO_set_data(bio, channel);
      BIO_set_init(bio, 1);
    }
    return bio;
  }
};

Channel::Channel(Descriptor socket, std::optional<Duration> write_timeout)
    : socket_(std::move(socket)), events_(socket_.number()), write_timeout_(write_timeout) {}

Channel::~Channel() {
  send_close_notify();
  transmit();
}

Task<Result<>> Channel::secure(TlsSession session) {
  seal();
  proxy_tls_ = std::exchange(tls_, std::move(session));
  BIO* bio = Bio::over(this);
  SSL_set_bio(tls_.get(), bio, bio);
  while (true) {
    starved_ = false;
    const int outcome = SSL_do_handshake(tls_.get());
    flush_soon();
    if (outcome == 1) co_return {};
    if (!starved_) co_return read_error(outcome);
    co_await readable();
  }
}

// After a short read the socket is known to be empty, which saves the system call that would only
// return EAGAIN.
std::size_t Channel::receive(std::span<char> buffer) {
  if (read_failure_) return 0;
  if (read_budget_ > 0) {
    const ssize_t count = ::recv(socket_.number(), buffer.data(), buffer.size(), 0);
    if (count > 0) {
      const auto size = static_cast<std::size_t>(count);
      read_budget_ -= size < buffer.size() ? read_budget_ : std::min(size, read_budget_);
      return size;
    }
    if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
      read_failure_ = count == 0 ? closed_by_peer() : system_error("cannot read from the network");
      return 0;
    }
  }
  starved_ = true;
  return 0;
}

Error Channel::read_error(int outcome) {
  if (!read_failure_) {
    const bool orderly = SSL_get_error(tls_.get(), outcome) == SSL_ERROR_ZERO_RETURN;
    read_failure_ = orderly ? closed_by_peer() : tls_failure(*tls_);
  }
  ERR_clear_error();
  return *read_failure_;
}

Result<std::size_t> Channel::read_some(std::span<char> buffer) {
  starved_ = false;
  if (aborted_) return read_error(0);
  const int count = tls_ ? SSL_read(tls_.get(), buffer.data(), static_cast<int>(buffer.size()))
                         : static_cast<int>(receive(buffer));
  if (count > 0) return static_cast<std::size_t>(count);
  if (starved_) return 0;
  return read_error(count);
}

detail::Wait Channel::readable(Instant deadline) {
  read_budget_ = kTurnBytes;
  return events_.readable(deadline);
}

// Not inlined, so that the buffer cannot become part of a waiting coroutine's frame.
[[gnu::noinline]] Result<std::size_t> Channel::append_some(std::string& out) {
  std::array<char, kRecordBytes> buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  KEELSON_TRY(const std::size_t count, read_some(buffer));
  out.append(buffer.data(), count);
  return count;
}

Task<Result<>> Channel::read_into(std::string* out, Instant deadline) {
  while (true) {
    KEELSON_CO_TRY(const std::size_t count, append_some(*out));
    if (count > 0) co_return {};
    if (out->empty()) release(*out);
    if (now() >= deadline || !co_await readable(deadline)) {
      co_return Error("the other side sent nothing for too long", "Timeout");
    }
  }
}

bool Channel::is_quiet() {
  read_budget_ = kTurnBytes;
  char byte = 0;
  return read_some({&byte, 1}).value_or(1) == 0;
}

void Channel::write(std::string_view bytes) {
  if (write_failure_ || bytes.empty()) return;
  flush_soon();
  if (!tls_) return enqueue(bytes);
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, kRecordBytes - record_.size());
    bytes.remove_prefix(piece.size());
    if (piece.size() == kRecordBytes) {
      encrypt(piece);
      continue;
    }
    record_ += piece;
    if (record_.size() == kRecordBytes) seal();
  }
}

// Not inlined, to keep the buffer out of a coroutine's frame.
[[gnu::noinline]] bool Channel::write_now(std::initializer_list<std::string_view> parts) {
  std::size_t size = 0;
  for (const std::string_view part : parts) size += part.size();
  if (!tls_ || size > kRecordBytes || flusher_.size() > 0) {
    for (const std::string_view part : parts) write(part);
    return false;
  }
  std::array<char, kRecordBytes> record;  // NOLINT(cppcoreguidelines-pro-type-member-init)
  char* end = record.data();
  for (const std::string_view part : parts) end += part.copy(end, part.size());
  skips_queue_ = true;
  encrypt({record.data(), size});
  skips_queue_ = false;
  if (!wire_.empty()) flush_soon();
  return wire_.empty() && !write_failure_;
}

void Channel::encrypt(std::string_view bytes) {
  if (write_failure_) return;
  if (SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size())) <= 0) {
    abort(tls_failure(*tls_));
  }
}

void Channel::seal() {
  if (!record_.empty()) encrypt(record_);
  record_.clear();
}

void Channel::enqueue(std::string_view bytes) {
  if (skips_queue_ && wire_.empty()) bytes.remove_prefix(send(bytes));
  if (write_failure_ || bytes.empty()) return;
  // A large write is usually followed by more, so grow the buffer once.
  if (wire_.empty() && bytes.size() >= kRecordBytes) wire_.reserve(kBatchBytes + kRecordBytes);
  wire_ += bytes;
  if (congested() && !socket_full_) transmit();
}

bool Channel::congested() const { return wire_.size() >= kBatchBytes; }

std::size_t Channel::send(std::string_view bytes) {
  const ssize_t count = ::send(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (count < 0 && errno != EAGAIN && errno != EINTR) {
    // Only writes fail from now on. Reads continue, since a server may have answered before it
    // closed.
    write_failure_ = system_error("cannot write to the network");
    wire_.clear();
  }
  return static_cast<std::size_t>(std::max<ssize_t>(count, 0));
}

std::size_t Channel::transmit() {
  if (wire_.empty()) return 0;
  const std::size_t sent = send(wire_);
  wire_.erase(0, sent);
  socket_full_ = !wire_.empty();
  if (!socket_full_) release(wire_);
  return sent;
}

void Channel::flush_soon() {
  if (flusher_.size() == 0) flusher_.spawn(flush());
}

Task<> Channel::flush() {
  const auto deadline = [this] {
    return write_timeout_ ? now() + *write_timeout_ : Instant::max();
  };
  skips_queue_ = true;
  seal();
  skips_queue_ = false;
  transmit();
  for (Instant limit = deadline(); !wire_.empty();) {
    const bool ready = co_await events_.writable(limit);
    seal();
    if (transmit() > 0) {
      limit = deadline();
    } else if (!ready && !wire_.empty()) {
      abort(Error("the other side took nothing for too long", "Timeout"));
    }
  }
  release(record_);
}

Task<Result<>> Channel::flushed() {
  co_await flusher_.join();
  if (write_failure_) co_return *write_failure_;
  co_return {};
}

Task<Result<>> Channel::write_paced(std::string_view bytes) {
  while (!bytes.empty() && !write_failure_) {
    const std::string_view piece = bytes.substr(0, kBatchBytes);
    bytes.remove_prefix(piece.size());
    write(piece);
    if (congested()) co_await flusher_.join();
  }
  if (write_failure_) co_return *write_failure_;
  co_return {};
}

void Channel::send_close_notify() {
  if (!tls_ || write_failure_ || SSL_is_init_finished(tls_.get()) != 1) return;
  seal();
  if ((SSL_get_shutdown(tls_.get()) & SSL_SENT_SHUTDOWN) != 0) return;
  if (SSL_shutdown(tls_.get()) < 0) ERR_clear_error();
}

Task<> Channel::finish() {
  send_close_notify();
  flush_soon();
  if (!co_await flushed()) co_return;
  ::shutdown(socket_.number(), SHUT_WR);
  const Instant deadline = now() + kGoodbyeTimeout;
  std::string unread;
  while (co_await read_into(&unread, deadline)) unread.clear();
}

void Channel::abort(const Error& reason) {
  if (std::exchange(aborted_, true)) return;
  read_failure_ = write_failure_ = reason;
  release(wire_);
  // This wakes whoever waits on the socket.
  ::shutdown(socket_.number(), SHUT_RDWR);
}

}  // namespace keelson::http
