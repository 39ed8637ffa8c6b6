#pragma once

#include <openssl/ssl.h>

#include <string>
#include <string_view>

#include "keelson/base/file.h"
#include "keelson/testing/http.h"

#include "src/testing/openssl.h"

namespace keelson::testing {

// The bytes of one blocking connection, with or without TLS. One owner.
class Stream {
 public:
  static Result<Stream> open(const HttpConnection::Options& options);

  Result<> write(std::string_view bytes);
  // Appends what comes next. False at the end.
  Result<bool> read(std::string& into);
  // Between replies, anything to read means that the server is closing.
  bool readable() const;

 private:
  Result<> start_tls(const HttpConnection::Options& options);
  Result<> send_raw(std::string_view bytes);
  Result<bool> receive_raw(std::string& into);
  Result<> flush_tls();
  Result<bool> feed_tls();

  Descriptor socket_;
  // OpenSSL works on memory buffers here, since writing to the socket itself it would raise
  // SIGPIPE.
  Owned<SSL, SSL_free> tls_;
};

}  // namespace keelson::testing
