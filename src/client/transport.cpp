#include "keelson/client/transport.h"

#include "src/client/signed_transport.h"

namespace keelson {

Result<std::shared_ptr<http::Transport>> make_signed_transport(ClusterConfig config) {
  KEELSON_TRY(std::shared_ptr<http::Transport> transport,
              detail::SignedTransport::make(std::move(config)));
  return transport;
}

}  // namespace keelson
