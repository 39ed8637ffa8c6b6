#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "keelson/api/object.h"
#include "keelson/base/pure.h"
#include "keelson/base/time.h"
#include "keelson/client/api_resources.h"
#include "keelson/client/client.h"

// The steps that a Plan is made of. All are plain values.
namespace keelson {

// What must still be as it was read for the server to take a write.
enum class Precondition : std::uint8_t {
  // The same object, at the same resourceVersion.
  version,
  // The same object, however it has changed. For a write whose reason does not depend on its
  // content, such as scaling down Pods whose status keeps changing.
  uid,
};

struct RemoveOptions {
  Precondition precondition = Precondition::version;
  // "Background", "Foreground" or "Orphan". Empty leaves it to the kind.
  std::string propagation = "Background";
  // Nothing leaves it to the object.
  std::optional<Duration> grace_period;
};

struct PatchOptions {
  // A merge patch or a strategic one.
  PatchType type = PatchType::merge;
  Precondition precondition = Precondition::version;
  std::string subresource;
};

// The Events that tell how one write went. They are about the object being reconciled.
struct WriteEvents {
  // The message is the prefix and the written object's name, which the server may have generated.
  std::string success_reason;
  std::string success_prefix;
  // The message is the prefix and the server's error.
  std::string failure_reason;
  std::string failure_prefix;
  // When set, it is the whole message of a success.
  std::string success_message;
};

struct Write {
  // Each is named after the method of Plan that makes it. patch() makes an `update`.
  enum class Verb : std::uint8_t { create, update, apply, remove, replace, post, put, remove_all };

  Verb verb;
  // What to create or apply. For the other verbs, the object as it was read.
  Object object;
  // For an update or a replace, what changes, as a JSON merge patch. For a post or a put, the body.
  Value patch;
  // Such as "status", or empty.
  std::string subresource;

  // Set for an update whose patch is sent exactly as given.
  std::optional<PatchType> patch_type;
  Precondition precondition = Precondition::version;
  // These two are for a remove or a remove_all.
  std::string propagation = "Background";
  std::optional<Duration> grace_period;
  // What a remove_all deletes.
  std::shared_ptr<const Query> collection;
  // Neighbouring writes with the same group are made in parallel. 0 is no group.
  std::uint32_t group = 0;
  // It is made even if an earlier write has failed.
  bool is_final = false;
  std::shared_ptr<const WriteEvents> events;

  // One line for people, with a Secret's values hidden.
  std::string describe() const;
};

// A question to the API server, which no cache may answer.
struct LiveRead {
  enum class Expect : std::uint8_t { absent, present, unchanged, none, served, none_listed };

  Expect expect;
  // Its apiVersion, kind, key, uid and resourceVersion, as far as they are known.
  Object object;
  // Empty when it is to be found from the object's kind.
  Resource resource;
  // These two are the arguments of Plan::require_none() and require_none_listed().
  std::string what;
  Pure<bool(const Object&)> matches;
  // The argument of Plan::require_served().
  std::shared_ptr<const ApiResources> served;

  // One line for people.
  std::string describe() const;
};

}  // namespace keelson
