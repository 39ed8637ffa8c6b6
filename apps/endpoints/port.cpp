#include "apps/endpoints/port.h"

#include <algorithm>

namespace keelson::endpoints {

Port Port::read(const Value& port) {
  const Value& app_protocol = port["appProtocol"];
  return {.name = port["name"].as_string(),
          .number = port["port"].as_integer(),
          .protocol = port["protocol"].as_string(),
          .app_protocol =
              app_protocol.is_string() ? std::optional(app_protocol.as_string()) : std::nullopt};
}

Ports read_ports(const Value& ports) {
  Ports read;
  for (const Value& port : ports.items()) read.push_back(Port::read(port));
  std::ranges::sort(read);
  return read;
}

Value write_ports(const Ports& ports) {
  std::vector<Value> written;
  for (const Port& port : ports) {
    const Value fields =
        Value::map({{"name", port.name}, {"port", port.number}, {"protocol", port.protocol}});
    written.push_back(port.app_protocol ? fields.with("appProtocol", *port.app_protocol) : fields);
  }
  return Value::array(std::move(written));
}

}  // namespace keelson::endpoints
