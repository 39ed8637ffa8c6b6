#include "keelson/base/text.h"

#include "apps/replicate/controller.h"
#include "tests/simulation/replication_model.h"
#include "tests/simulation/scenario.h"

namespace keelson::simulation {
namespace {

// Few names and keys, so that sources, replicas and users' own objects keep meeting.
class Replication final : public Scenario {
 public:
  explicit Replication(Users* users)
      : users_(*users),
        dice_(users->dice),
        settings_{.resource = dice_.percent(75) ? resources::secrets() : resources::config_maps(),
                  .overwrite_existing = dice_.percent(15)},
        model_(&users->store, settings_.resource, settings_.overwrite_existing) {
    users_.open_namespaces({"a", "b", "c", "d"});
    const Object source = fresh_object().with_annotation(mark::kTo, any_list());
    users_.put(source);
    if (dice_.percent(25)) copy_as_peer(source);
    users_.put(with_wish(fresh_object()));
  }

  void wire(Process& process) override {
    process.runtime.watch(replicate::namespace_cache());
    process.runtime.watch(replicate::object_cache(settings_.resource));
    process.add(replicate::controller(settings_));
  }

  void edit() override {
    const std::size_t roll = dice_.below(100);
    auto object = users_.any(settings_.resource);
    // Replicas outnumber the sources, whose edits matter more.
    if (object && object->annotation(mark::kRecord)) object = users_.any(settings_.resource);
    if (roll < 12) {
      users_.edit_namespace();
    } else if (roll < 28 || !object) {
      const Object fresh = dice_.percent(70) ? with_wish(fresh_object()) : fresh_object();
      if (dice_.percent(70)) users_.remove(fresh);
      users_.put(fresh);
    } else if (roll < 38) {
      users_.remove(*object);
    } else if (roll < 41) {
      users_.toggle_hold(*object);
    } else if (roll < 45) {
      copy_by_hand(*object);
    } else {
      users_.put(edited(dice_.percent(30) ? edited(*object) : *object));
    }
  }

  Result<> observe(const Commit& commit) override { return model_.observe(commit); }
  Result<> check_rest() override { return model_.check_rest(); }
  std::function<void()> back_up() override { return backup_of(&model_); }

 private:
  std::string_view any_name() { return dice_.one_of({"x", "x", "y"}); }
  std::string_view any_key() { return dice_.one_of({"k1", "k2", "k3"}); }
  std::string_view any_list() { return dice_.one_of({"*", "*", "a", "c,d", "a,b,c"}); }

  Object fresh_object() {
    const std::string_view ns = users_.any_namespace();
    const Object object = with_new_value(Object::make(settings_.resource, ns, any_name()));
    const bool is_typed = object.kind() == "Secret" && dice_.percent(20);
    return is_typed ? object.with({"type"}, "example.com/token") : with_new_value(object);
  }

  Object with_new_value(const Object& object) {
    return object.with({"data", any_key()}, users_.fresh_text());
  }

  Object with_wish(const Object& object) {
    const std::size_t roll = dice_.below(10);
    if (roll < 4) return object.with_annotation(mark::kTo, any_list());
    if (roll < 6) {
      return object.with_annotation(mark::kToMatching, dice_.one_of({"team=red", "team=blue"}));
    }
    if (roll < 8) {
      return object.with_annotation(mark::kAllowed, "true")
          .with_annotation(mark::kAllowedNamespaces, any_list());
    }
    const Object source = users_.any(settings_.resource).value_or(object);
    return object.with_annotation(mark::kFrom, source.key().text());
  }

  Object with_option(const Object& object) {
    const std::size_t roll = dice_.below(10);
    if (roll < 3) return object.with_annotation(mark::kNotTo, users_.any_namespace());
    if (roll < 6) return object.with_annotation(mark::kKeys, any_key());
    if (roll < 8) return object.with_annotation(mark::kAs, any_name());
    return object.with_annotation(roll < 9 ? mark::kCleanup : mark::kMisspelt, "false");
  }

  // Users leave the bookkeeping alone, or lose all of it by replacing the object.
  Object without_a_wish(const Object& object) {
    std::vector<std::string_view> wishes;
    for (const Member& entry : object.annotations().members()) {
      if (!entry.name().contains("/replicated-") && entry.name() != mark::kRecord) {
        wishes.push_back(entry.name());
      }
    }
    if (wishes.empty()) return with_new_value(object);
    return object.without({"metadata", "annotations", wishes[dice_.below(wishes.size())]});
  }

  Object edited(const Object& object) {
    const std::size_t roll = dice_.below(100);
    if (roll < 30) return with_new_value(object);
    if (roll < 38) return object.without({"data", any_key()});
    if (roll < 52) return with_wish(object);
    if (roll < 70) return with_option(object);
    if (roll < 92) return without_a_wish(object);
    if (roll < 97) return object.with_label("tier", users_.fresh_text());
    return object.with({"immutable"}, true);
  }

  // What kubernetes-replicator leaves, to be taken over.
  void copy_as_peer(const Object& source) {
    std::vector<std::string> keys;
    for (const Member& key : source["data"].members()) keys.emplace_back(key.name());
    const Object copy = source.without({"metadata", "annotations"})
                            .with_annotation(mark::kVersion, std::to_string(users_.store.version()))
                            .with_annotation(mark::kCopiedKeys, join(keys, ","));
    for (const char* ns : {"a", "c"}) {
      static_cast<void>(users_.store.create(Actor::user, copy.with({"metadata", "namespace"}, ns)));
    }
  }

  // As `kubectl get | kubectl create` does, annotations and all.
  void copy_by_hand(const Object& object) {
    const Object blank = Object::make(settings_.resource, users_.any_namespace(), object.name());
    const std::string place = fmt::format("\"{}\"", blank.key().text());
    // Putting a replica back where it was made is a restore, after which it is one again.
    if (object.annotation(mark::kRecord).value_or(place).contains(place)) return;
    const Value metadata = blank.metadata().with("annotations", object.annotations());
    static_cast<void>(users_.store.create(Actor::user, object.with({"metadata"}, metadata)));
  }

  Users& users_;
  Dice& dice_;
  replicate::Settings settings_;
  ReplicationModel model_;
};

}  // namespace

std::unique_ptr<Scenario> make_replication(Users* users) {
  return std::make_unique<Replication>(users);
}

}  // namespace keelson::simulation
