#include "apps/controller_manager/tests/cluster/history.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <regex>

#include "keelson/async/loop.h"
#include "keelson/base/text.h"
#include "keelson/types/apps_v1.h"

namespace keelson::controller_manager::test {
namespace {

// Both programs race with their own caches, so one history may now and then end in two states that
// are both right. A real difference comes again, so a history that disagrees is played anew. Each
// entry is how long nothing may happen in that attempt before it is given up.
constexpr std::array<Duration, 3> kTimeouts = {10s, 30s, 60s};
// An agreement must last this long, or it may be one of two states that are both passing.
constexpr Duration kCalm = 250ms;
constexpr Duration kLongestRound = 5min;

Task<> let_watches_run() { co_await sleep_for(10ms); }

struct SharedClusters {
  Loop loop;
  std::array<Cluster, 2> clusters;
  int namespaces = 0;
};

SharedClusters& shared_clusters() {
  static SharedClusters shared;
  return shared;
}

// One cluster's half of an attempt.
struct Side {
  Cluster* cluster;
  Kubelet kubelet;
  std::vector<std::unique_ptr<History>> histories;
  std::vector<std::string> flags;
};

template <class T>
void add_missing(std::vector<T>& all, const std::vector<T>& more) {
  for (const T& each : more) {
    if (std::ranges::count(all, each) == 0) all.push_back(each);
  }
}

std::string facts_only_in(const Facts& these, const Facts& others) {
  std::vector<std::string> only;
  std::ranges::set_difference(these, others, std::back_inserter(only));
  return join(only, "\n");
}

std::int64_t version_of(const Observation& seen) {
  return parse_integer(seen.object.resource_version()).value_or(0);
}

// One playing of the histories. Its steps give how the clusters disagree, or nothing.
class Attempt {
 public:
  Attempt(const std::vector<History::Maker>& makers, unsigned seed, Duration timeout)
      : timeout_(timeout) {
    std::vector<Resource> watched = {resources::namespaces(), resources::nodes(), resources::pods(),
                                     types::apps_v1::ReplicaSet::resource(), resources::events()};
    for (const History::Maker make : makers) {
      const std::string ns = fmt::format("history-{}", ++shared_.namespaces);
      for (Side& side : sides_) side.histories.push_back(make({side.cluster, ns, seed}));
      add_missing(controllers_, sides_[0].histories.back()->controllers());
      add_missing(watched, sides_[0].histories.back()->resources());
    }
    for (Side& side : sides_) {
      side.cluster->watch(watched);
      side.cluster->create(Object::make(resources::nodes(), "", kWorkerNode));
      for (const auto& history : side.histories) {
        side.cluster->create(Object::make(resources::namespaces(), "", history->ns()));
        add_missing(side.flags, history->flags());
      }
    }
  }
  ~Attempt() {
    for (Side& side : sides_) side.cluster->stop();
  }

  std::string play(int rounds) {
    std::string trouble = start({Program::keelson, Program::original});
    for (int round = 0; round < rounds && trouble.empty(); ++round) {
      if (round > 0 && round == rounds / 2) trouble = change_places();
      if (!trouble.empty()) break;
      for (Side& side : sides_) {
        for (const auto& history : side.histories) history->play(round);
      }
      trouble = settle();
      if (!trouble.empty()) trouble = fmt::format("after round {}: {}", round, trouble);
    }
    for (Side& side : sides_) {
      if (side.cluster->has_missed_changes()) return "a watch of the test was interrupted";
    }
    // In the middle of a round, one watch may be behind another.
    for (const Side& side : sides_) {
      if (trouble.empty()) check_invariants(side);
    }
    return trouble;
  }

 private:
  // Returns once each program has given a new ReplicaSet its status, and so has loaded its caches.
  std::string start(std::array<Program, 2> programs) {
    const Object probe =
        replica_set("{spec: {replicas: 0}}")
            .with({"metadata", "namespace"}, "default")
            .with({"metadata", "name"}, fmt::format("probe-{}", ++shared_.namespaces));
    for (std::size_t at = 0; at < sides_.size(); ++at) {
      sides_[at].cluster->start(programs[at], controllers_, sides_[at].flags);
      sides_[at].cluster->create(probe);
    }
    const Instant deadline = now() + kLongestRound;
    for (const Side& side : sides_) {
      const auto has_started = [&] {
        const auto set = side.cluster->objects().find("ReplicaSet", probe.ns(), probe.name());
        return side.cluster->has_listed() && set && (*set)["status"].contains("observedGeneration");
      };
      while (!has_started()) {
        if (now() > deadline) return "a program did not start: " + side.cluster->last_errors();
        shared_.loop.run(let_watches_run());
      }
    }
    return {};
  }

  std::string change_places() {
    for (Side& side : sides_) side.cluster->stop();
    const std::string printed = sides_[1].cluster->dry_run(controllers_, sides_[1].flags);
    for (const std::string_view line : split(printed, '\n')) {
      for (const auto& history : sides_[1].histories) {
        if (line.contains(history->ns() + "/") || line.contains(history->ns() + "-"))
          return fmt::format("the dry run printed: {}", line);
      }
    }
    const std::array seen = {sides_[0].cluster->observations().size(),
                             sides_[1].cluster->observations().size()};
    std::string trouble = start({Program::original, Program::keelson});
    if (trouble.empty()) trouble = settle();
    for (std::size_t at = 0; at < sides_.size() && trouble.empty(); ++at) {
      for (const Observation& each :
           std::span(sides_[at].cluster->observations()).subspan(seen[at])) {
        // At its start, the original lifts the NoExecute taints of Nodes and adds them again.
        const bool is_judged = history_of(sides_[at], each.object) != nullptr ||
                               (at == 1 && is_named_after_a_history(each.object));
        if (each.object.kind() == "Event" || !is_judged) continue;
        trouble = fmt::format("{} wrote {} {}", at == 0 ? "kube-controller-manager" : "keelson",
                              each.object.kind(), each.object.key().text());
      }
    }
    return trouble.empty() ? trouble : "on changing places: " + trouble;
  }

  std::string settle() {
    const Instant began = now();
    Instant last_change = began;
    std::size_t changes = 0;
    std::optional<std::string> trouble;
    while (now() < began + kLongestRound) {
      shared_.loop.run(let_watches_run());
      const std::size_t seen =
          sides_[0].cluster->observations().size() + sides_[1].cluster->observations().size();
      if (std::exchange(changes, seen) != seen) {
        is_tending_ = false;
        for (Side& side : sides_) {
          for (const auto& history : side.histories) {
            is_tending_ |= side.kubelet.tend(*side.cluster, history->ns());
          }
        }
        last_change = now();
        trouble.reset();
      }
      if (now() < last_change + kCalm) continue;
      if (!trouble) trouble = disagreement();
      if (trouble->empty() ? is_past_every_creation() : now() > last_change + timeout_) {
        return *trouble;
      }
    }
    return "the clusters never came to rest: " + disagreement();
  }

  std::string disagreement() const {
    if (is_tending_) return "the kubelet is not done";
    const std::size_t ours = sides_[0].cluster->program() == Program::keelson ? 0 : 1;
    std::string text;
    for (std::size_t at = 0; at < sides_[0].histories.size(); ++at) {
      const History& keelson = *sides_[ours].histories[at];
      const History& original = *sides_[1 - ours].histories[at];
      const Facts our_facts = keelson.facts();
      const Facts their_facts = original.facts();
      if (our_facts != their_facts) {
        text += fmt::format("\nonly keelson:\n{}\nonly kube-controller-manager:\n{}\n",
                            facts_only_in(our_facts, their_facts),
                            facts_only_in(their_facts, our_facts));
      }
      for (const History* history : {&keelson, &original}) {
        if (const std::string awaited = history->awaited(); !awaited.empty()) {
          text += fmt::format("\nstill awaited of {}: {}",
                              history == &keelson ? "keelson" : "kube-controller-manager", awaited);
        }
      }
    }
    return text.empty() ? text : text + "\n" + sides_[ours].cluster->last_errors();
  }

  // Of two objects from one second, the older is told by a generated name, which would differ.
  bool is_past_every_creation() const {
    const std::string second = format_timestamp(std::chrono::system_clock::now());
    return std::ranges::none_of(sides_, [&](const Side& side) {
      return std::ranges::any_of(side.cluster->observations(), [&](const Observation& seen) {
        return seen.object.kind() != "Event" &&
               seen.object.metadata()["creationTimestamp"] == second;
      });
    });
  }

  static const History* history_of(const Side& side, const Object& object) {
    const auto found = std::ranges::find(side.histories, object.ns(), &History::ns);
    return found != side.histories.end() ? found->get() : nullptr;
  }

  bool is_named_after_a_history(const Object& object) const {
    return std::ranges::any_of(sides_[0].histories, [&](const auto& history) {
      return object.ns().empty() && object.name().starts_with(history->ns() + "-");
    });
  }

  // All resources are in one etcd, so their versions give the order in which things happened.
  static void check_invariants(const Side& side) {
    std::vector<Observation> ordered = side.cluster->observations();
    std::ranges::stable_sort(ordered, {}, version_of);
    Objects objects;
    for (const Observation& seen : ordered) {
      const Change change = objects.apply(seen.object, seen.is_gone);
      const History* history = history_of(side, seen.object);
      if (history == nullptr || seen.program != Program::keelson) continue;
      EXPECT_EQ(history->violation(change, objects), "")
          << seen.object.kind() << " " << seen.object.name() << " at version " << version_of(seen);
    }
  }

  SharedClusters& shared_ = shared_clusters();
  Duration timeout_;
  // Every attempt needs this one for its probe.
  std::vector<std::string> controllers_ = {"replicaset"};
  std::array<Side, 2> sides_{Side{&shared_.clusters[0]}, Side{&shared_.clusters[1]}};
  bool is_tending_ = false;
};

}  // namespace

void History::add_events(Facts& facts) const {
  static const std::regex kGenerated("-[bcdfghjklmnpqrstvwxz2456789]{5,10}\\b");
  for (const Object& event : all("Event")) {
    if (event["type"] != "Normal") continue;
    const Value& about = event["involvedObject"];
    facts.insert(std::regex_replace(
        fmt::format("event from {} on {} {}: {}: {}", event["source"]["component"].as_string(),
                    about["kind"].as_string(), about["name"].as_string(),
                    event["reason"].as_string(), event["message"].as_string()),
        kGenerated, "-*"));
  }
}

void expect_agreement(const std::vector<History::Maker>& makers, int rounds) {
  const char* chosen = std::getenv("KEELSON_SEEDS");
  const auto parts = split(chosen != nullptr ? chosen : "0", '+');
  const std::int64_t first = parse_integer(parts[0]).value_or(-1);
  const std::int64_t count = parts.size() == 1 ? 1 : parse_integer(parts[1]).value_or(0);
  ASSERT_TRUE(first >= 0 && count > 0) << "KEELSON_SEEDS is neither SEED nor FIRST+COUNT";
  for (std::int64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE(fmt::format("KEELSON_SEEDS={}", seed));
    std::string trouble;
    for (const Duration timeout : kTimeouts) {
      trouble = Attempt(makers, static_cast<unsigned>(seed), timeout).play(rounds);
      if (trouble.empty()) break;
      fmt::print(stderr, "seed {}: {}\n", seed, trouble);
      ASSERT_FALSE(::testing::Test::HasFailure());
    }
    ASSERT_EQ(trouble, "");
  }
}

}  // namespace keelson::controller_manager::test
