#pragma once

#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "apps/controller_manager/tests/cluster/kubelet.h"

// The differential test. Two real clusters get one seeded history, one of them under keelson and
// the other under kube-controller-manager, and must come to the same facts after each round.
namespace keelson::controller_manager::test {

using Facts = std::set<std::string>;

// What users do in a namespace of its own, on one cluster. Its twin on the other cluster has the
// same seed, so it must draw random numbers in a way that does not depend on generated names.
class History {
 public:
  struct Stage {
    Cluster* cluster;
    // It exists. Start the names of cluster-scoped objects with it, since they outlast the history.
    std::string ns;
    unsigned seed;
  };
  using Maker = std::unique_ptr<History> (*)(Stage);

  explicit History(Stage stage)
      : cluster_(*stage.cluster), ns_(std::move(stage.ns)), random_(stage.seed) {}
  virtual ~History() = default;

  // As --controllers names them.
  virtual std::vector<std::string> controllers() const = 0;
  // More flags for both programs and for the dry run, each as "--name=value". They may name files
  // of its own cluster.
  virtual std::vector<std::string> flags() const { return {}; }
  // The kinds that it reads or writes, beside Namespaces, Nodes, Pods, ReplicaSets and Events.
  virtual std::vector<Resource> resources() const = 0;
  // What users do in a round, from 0. Both clusters have settled before each, and the clock is in a
  // later second than any object's creationTimestamp.
  virtual void play(int round) = 0;
  // What must be the same on both, so without generated names, UIDs and times.
  virtual Facts facts() const = 0;
  // Something that is yet to happen here in this round, such as a deadline. Empty for nothing.
  virtual std::string awaited() const { return {}; }
  // Is given every change in its namespace that happened under keelson, in order, once all rounds
  // are over. Gives the invariant that the change breaks, or nothing. `after` includes the change.
  virtual std::string violation(const Change& /*change*/, const Objects& /*after*/) const {
    return {};
  }

  const std::string& ns() const { return ns_; }

 protected:
  Cluster& cluster() const { return cluster_; }
  std::vector<Object> all(std::string_view kind) const { return cluster_.objects().all(kind, ns_); }
  // From YAML, in its namespace.
  Object object(std::string_view text) const {
    return Object(yaml(text)).with({"metadata", "namespace"}, ns_);
  }
  // Each Normal Event, with "*" in place of what the server or a hash has made of a name.
  void add_events(Facts& facts) const;

  int below(int bound) { return static_cast<int>(random_() % static_cast<unsigned>(bound)); }
  template <class T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[below(static_cast<int>(choices.size()))];
  }

 private:
  Cluster& cluster_;
  std::string ns_;
  std::mt19937 random_;
};

template <class T>
std::unique_ptr<History> make_history(History::Stage stage) {
  return std::make_unique<T>(std::move(stage));
}

// Plays the histories side by side, on the two clusters that all tests of this program share. After
// half of the rounds, the two programs change places: keelson's dry run must print nothing, and
// neither may write anything.
//
// KEELSON_SEEDS is one seed, or the first and a count as "FIRST+COUNT". Without it, the seed is 0.
void expect_agreement(const std::vector<History::Maker>& makers, int rounds);

}  // namespace keelson::controller_manager::test
