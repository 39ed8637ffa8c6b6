#pragma once

#include "apps/controller_manager/tests/cluster/history.h"

namespace keelson::controller_manager::test {

// What the histories of controllers with a Pod template share.
class WorkloadHistory : public History {
 public:
  WorkloadHistory(Stage stage, Resource resource)
      : History(std::move(stage)), resource_(std::move(resource)) {}

  std::vector<Resource> resources() const override;
  void play(int round) final;
  Facts facts() const final;
  std::string awaited() const override;

 protected:
  virtual void begin() = 0;
  // Is called once a round for each workload.
  virtual void edit(const Object& workload) = 0;
  // Is called once a round, before the workloads' edits.
  virtual void edit_others() {}
  virtual void add_facts(const Object& workload, Facts& facts) const = 0;

  int round() const { return round_; }
  // With the image "v1", and `spec` in YAML on top.
  void create(std::string_view name, std::string_view spec, std::string_view pod_template = "{}");
  // The same, with a template that has most kinds of field.
  void create_elaborate(std::string_view name, std::string_view spec);
  void patch(const Object& object, std::string_view text) { cluster().patch(object, yaml(text)); }
  void set_image(const Object& workload, std::string_view image);
  // Deletes it as a user would.
  void delete_pod(const Object& pod);
  // Whether a controller has begun to delete a Pod that was serving.
  bool takes_down_pod(const Change& change) const;

  // A Pod or a claim, without what is generated. The image stands in for the revision.
  static std::string describe(const Object& object);
  // Each ControllerRevision of the workload, with its number.
  void add_revisions(const Object& workload, Facts& facts) const;

 private:
  Resource resource_;
  int round_ = 0;
  std::set<std::string, std::less<>> deleted_by_users_;
};

std::unique_ptr<History> make_daemon_sets(History::Stage stage);
std::unique_ptr<History> make_deployments(History::Stage stage);
std::unique_ptr<History> make_replication_controllers(History::Stage stage);
std::unique_ptr<History> make_stateful_sets(History::Stage stage);

}  // namespace keelson::controller_manager::test
