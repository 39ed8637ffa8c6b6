#include "src/controller/shared_state.h"

namespace keelson::controller {

SharedState::SharedState(const Client& with_client, RuntimeOptions with_options)
    : client(with_client),
      options(std::move(with_options)),
      whole_objects(options.whole_object_bytes),
      live(client),
      events(options.dry_run) {}

Identity& SharedState::identity_for(const std::optional<ClientOptions>& wanted) {
  std::unique_ptr<Identity>& identity =
      identities[wanted ? std::pair(wanted->name, wanted->service_account)
                        : std::pair<std::string, Key>()];
  if (identity) return *identity;
  ClientOptions chosen = wanted.value_or(client.options());
  // Asking for a token is a write, and may create the account.
  if (options.dry_run) chosen.service_account = {};
  const Client own = wanted ? client.with(chosen) : client;
  chosen.may_write = [lease = options.may_write, other = chosen.may_write] {
    return lease() && (!other || other());
  };
  // NOLINTNEXTLINE(modernize-make-unique): `events` cannot be moved, so it is made in place.
  identity.reset(new Identity{
      .client = own,
      .leader_client = options.may_write ? own.with(chosen) : own,
      .events = {own, wanted ? wanted->name : options.name, [this] { return time(); }}});
  return *identity;
}

}  // namespace keelson::controller
