#pragma once

#include <optional>

#include "keelson/controller/plan.h"

#include "apps/replicate/intent.h"
#include "apps/replicate/record.h"
#include "apps/replicate/settings.h"

// What to write to one target, once it is settled whose replica it is. Objects are whole.
namespace keelson::replicate {

// What a source gives to one target. A plain value.
struct Delivery {
  Mode mode;
  Object source;
  Value content;
  Value labels;
  Value annotations;
  // Null leaves the target's as they are.
  Value owners;
  bool cleanup = true;

  static Delivery of(const Object& source, const Intent& intent, Mode mode);
};

// An object that is there already. A plain value.
struct Existing {
  Object object;
  // Nothing for an object that has never been a replica.
  std::optional<Record> record;
  // Others copy from it, so it is never deleted.
  bool is_source = false;
  // The record must be written even if nothing else differs.
  bool needs_record = false;
};

void create_replica(Plan& plan, const Key& key, const Delivery& delivery, const Settings& settings,
                    Timestamp now);
// If that deletes the target or withdraws keys from it, the plan first checks the source live.
void update_replica(Plan& plan, const Existing& target, const Delivery& delivery,
                    const Settings& settings, Timestamp now);
// Takes away what the source added, and the object too if it is keelson's and holds nothing else.
void withdraw_replica(Plan& plan, const Object& target, const Record& record);

}  // namespace keelson::replicate
