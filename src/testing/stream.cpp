#include "src/testing/stream.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>

#include "src/testing/loopback.h"

namespace keelson::testing {

Result<Stream> Stream::open(const HttpConnection::Options& options) {
  Stream stream;
  KEELSON_TRY(stream.socket_, connect_to_loopback(options.port));
  const timeval timeout{.tv_sec = options.timeout / 1s, .tv_usec = options.timeout % 1s / 1us};
  for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
    ::setsockopt(stream.socket_.number(), SOL_SOCKET, option, &timeout, sizeof timeout);
  }
  if (!options.authority_file.empty()) KEELSON_CHECK(stream.start_tls(options));
  return stream;
}

Result<> Stream::start_tls(const HttpConnection::Options& options) {
  const Owned<SSL_CTX, SSL_CTX_free> context(SSL_CTX_new(TLS_client_method()));
  SSL_CTX_set_verify(context.get(), SSL_VERIFY_PEER, nullptr);
  if (SSL_CTX_load_verify_file(context.get(), options.authority_file.c_str()) != 1) {
    return openssl_error("reading " + options.authority_file);
  }
  if (!options.certificate_file.empty() &&
      (SSL_CTX_use_certificate_chain_file(context.get(), options.certificate_file.c_str()) != 1 ||
       SSL_CTX_use_PrivateKey_file(context.get(), options.key_file.c_str(), SSL_FILETYPE_PEM) !=
           1)) {
    return openssl_error("reading " + options.certificate_file + " and its key");
  }
  tls_.reset(SSL_new(context.get()));
  X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls_.get()), "127.0.0.1");
  SSL_set_bio(tls_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  for (int step = SSL_connect(tls_.get()); step != 1; step = SSL_connect(tls_.get())) {
    if (SSL_get_error(tls_.get(), step) != SSL_ERROR_WANT_READ)
      return openssl_error("starting TLS");
    KEELSON_TRY(const bool more, feed_tls());
    if (!more) return fail("starting TLS: the server closed the connection");
  }
  return flush_tls();
}

Result<> Stream::write(std::string_view bytes) {
  if (!tls_) return send_raw(bytes);
  std::size_t written = 0;
  if (SSL_write_ex(tls_.get(), bytes.data(), bytes.size(), &written) != 1) {
    return openssl_error("sending");
  }
  return flush_tls();
}

Result<bool> Stream::read(std::string& into) {
  if (!tls_) return receive_raw(into);
  std::array<char, 16384> buffer;
  std::size_t size = 0;
  while (SSL_read_ex(tls_.get(), buffer.data(), buffer.size(), &size) != 1) {
    const int cause = SSL_get_error(tls_.get(), 0);
    if (cause == SSL_ERROR_ZERO_RETURN) return false;
    if (cause != SSL_ERROR_WANT_READ) return openssl_error("receiving");
    KEELSON_TRY(const bool more, feed_tls());
    if (!more) return false;
  }
  into.append(buffer.data(), size);
  return true;
}

bool Stream::readable() const {
  pollfd wanted{.fd = socket_.number(), .events = POLLIN};
  return ::poll(&wanted, 1, 0) > 0;
}

Result<> Stream::send_raw(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket_.number(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(sent);
    } else if (errno != EINTR) {
      return errno == EAGAIN ? fail("sending: timed out") : system_error("sending");
    }
  }
  return {};
}

Result<bool> Stream::receive_raw(std::string& into) {
  std::array<char, 65536> buffer;
  ssize_t size = 0;
  while ((size = ::recv(socket_.number(), buffer.data(), buffer.size(), 0)) < 0) {
    if (errno == EAGAIN) return fail("receiving: timed out");
    if (errno != EINTR) return system_error("receiving");
  }
  into.append(buffer.data(), size);
  return size > 0;
}

Result<> Stream::flush_tls() {
  BIO* outgoing = SSL_get_wbio(tls_.get());
  std::string bytes(BIO_ctrl_pending(outgoing), '\0');
  BIO_read(outgoing, bytes.data(), static_cast<int>(bytes.size()));
  return send_raw(bytes);
}

Result<bool> Stream::feed_tls() {
  KEELSON_CHECK(flush_tls());
  std::string bytes;
  KEELSON_TRY(const bool more, receive_raw(bytes));
  BIO_write(SSL_get_rbio(tls_.get()), bytes.data(), static_cast<int>(bytes.size()));
  return more;
}

}  // namespace keelson::testing
