// The order of a plan's steps, and what follows when one fails. executor_write.cpp makes one write.

#include "src/controller/executor.h"

#include <algorithm>
#include <cstdio>

#include "keelson/base/log.h"

#include "src/controller/conditions.h"
#include "src/controller/describe.h"

namespace keelson::controller {
namespace {

// Whether the plan comes to nothing if its first write's object has changed.
bool rests_on_a_version(const Plan& plan) {
  if (plan.writes().empty() || std::ranges::any_of(plan.writes(), &Write::is_final)) return false;
  const Write& first = plan.writes().front();
  return (first.verb == Write::Verb::update || first.verb == Write::Verb::replace) &&
         first.precondition == Precondition::version && !first.object.uid().empty();
}

// An entry of SharedState::guarded_writes, which ends even if its task is cancelled.
class Turn {
 public:
  Turn(SharedState* shared, std::string id) : shared_(shared), id_(std::move(id)) {
    shared_->guarded_writes.emplace(id_, write_);
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    shared_->guarded_writes.erase(id_);
    write_->is_over = true;
    write_->over.notify();
  }

  void set_outdated() { write_->is_outdated = true; }

 private:
  SharedState* shared_;
  std::string id_;
  std::shared_ptr<GuardedWrite> write_ = std::make_shared<GuardedWrite>();
};

}  // namespace

bool is_from_stale_read(const Error& error) {
  return error.code() == 409 || error.code() == 404 || error.reason() == "NamespaceTerminating";
}

void print_dry_run(std::string_view lines) {
  std::fwrite(lines.data(), 1, lines.size(), stdout);
  std::fflush(stdout);
}

Task<Result<>> Executor::carry_out(Plan plan) {
  const Result<> written = co_await make_writes_in_turn(plan);
  if (written && options_.work != nullptr) options_.work->applied = std::move(applied_);
  // A failure without a verb is a live read's. The plan then rests on a false cache.
  if (failure_ && !failure_->verb) co_return written;
  const std::optional<Failure> first_failure = failure_;
  const Result<> set =
      co_await set_conditions(written ? plan.conditions() : plan.final_conditions());
  if (written) co_return set;
  failure_ = first_failure;
  co_return written;
}

// Of the keys that write one object under one version, such as the volumes of a Node, only one can
// succeed. The others wait for it and then fail without a request, or their requests would grow
// with the square of their number.
Task<Result<>> Executor::make_writes_in_turn(Plan plan) {
  if (shared_->options.dry_run || !rests_on_a_version(plan)) co_return co_await make_writes(plan);
  const Write& first = plan.writes().front();
  const std::string id =
      fmt::format("{} {} {}", options_.name, first.object.uid(), first.object.resource_version());
  while (shared_->guarded_writes.contains(id)) {
    const std::shared_ptr<GuardedWrite> other = shared_->guarded_writes.at(id);
    while (!other->is_over) co_await other->over.wait();
    if (other->is_outdated)
      co_return failed(first, Error("it has changed since it was read", "Conflict", 409));
  }
  Turn turn(shared_, id);
  const Result<> written = co_await make_writes(plan);
  const bool has_conflict = failure_ && failure_->verb && failure_->error.code() == 409;
  if (has_conflict || rewritten(first.object) != nullptr) turn.set_outdated();
  co_return written;
}

Task<Result<>> Executor::make_writes(Plan plan) {
  failure_.reset();
  has_reported_failure_ = false;
  const std::span<const Write> writes = plan.writes();
  const std::size_t usual = writes.size() - std::ranges::count(writes, true, &Write::is_final);
  if (!plan.live_reads().empty() && !writes.empty()) {
    if (const Result<> checked = co_await check(plan.live_reads()); !checked) {
      failure_ = {.error = checked.error()};
      co_return checked;
    }
  }

  Failures failures;
  co_await perform_all(writes.first(usual), plan.on_refusal(), &failures);
  Failures final_failures;
  if (usual < writes.size())
    co_await perform_all(writes.subspan(usual), plan.on_refusal(), &final_failures);

  std::ranges::move(final_failures.refusals, std::back_inserter(failures.refusals));
  const bool refusals_count =
      plan.on_refusal() == Plan::OnRefusal::go_on || failures.refusals.size() == writes.size();
  if (!failures.fatal && refusals_count && !failures.refusals.empty())
    failures.fatal = failures.refusals.front();
  if (!failures.fatal) failures.fatal = final_failures.fatal;
  if (failures.fatal) co_return failed(*failures.fatal->first, failures.fatal->second);
  for (const auto& [write, error] : failures.refusals) {
    const Error refusal =
        error.within(fmt::format("{} {}", name_of(write->verb), name_of(write->object)));
    if (options_.work == nullptr) {
      executed_.refusals.push_back(refusal);
    } else {
      log::warning(refusal.message(), {{"controller", options_.name}});
    }
  }
  co_return {};
}

Task<Result<>> Executor::check(std::vector<LiveRead> reads) {
  Result<> outcome;
  Scope scope;
  for (LiveRead& read : reads) {
    if (shared_->options.dry_run) {
      printout_.append(read.describe()).append("\n");
    } else {
      scope.spawn(check_one(std::move(read), &outcome));
    }
  }
  co_await scope.join();
  co_return outcome;
}

Task<> Executor::check_one(LiveRead read, Result<>* outcome) {
  if (read.expect == LiveRead::Expect::served) {
    const Result<> checked = co_await shared_->live.check_served(read);
    if (*outcome) *outcome = checked;
    co_return;
  }
  if (read.expect == LiveRead::Expect::none_listed) {
    const Source* source = shared_->sources.watching(read.object);
    FieldMask fields = source != nullptr ? source->cache->options().fields : FieldMask();
    const Result<> checked = co_await shared_->live.check_listed(read, std::move(fields));
    if (*outcome) *outcome = checked;
    co_return;
  }
  Result<Resource> resource = read.resource;
  if (read.resource.plural.empty()) resource = co_await resource_of(read.object);
  const Result<> checked =
      resource ? co_await shared_->live.check(options_.identity->client, *resource, read)
               : resource.error();
  if (*outcome) *outcome = checked;
}

// The writes of a group are made in batches of 1, 2, 4 and so on. If the server refuses every
// create, as under a full quota, that then costs few requests.
Task<> Executor::perform_all(std::span<const Write> writes, Plan::OnRefusal on_refusal,
                             Failures* failures) {
  for (std::size_t batch = 1; !writes.empty();) {
    const std::uint32_t group = writes.front().group;
    std::size_t count = 1;
    while (count < std::min(batch, writes.size()) && writes[count].group == group) ++count;
    if (count == 1) {
      co_await perform_noting(writes.data(), on_refusal, failures);
    } else {
      Scope scope;
      for (const Write& write : writes.first(count))
        scope.spawn(perform_noting(&write, on_refusal, failures));
      co_await scope.join();
    }
    writes = writes.subspan(count);
    const bool is_in_group = group != 0 && !writes.empty() && writes.front().group == group;
    if (failures->fatal && (failures->ends_group || !is_in_group)) break;
    batch = is_in_group ? batch * 2 : 1;
  }
}

Task<> Executor::perform_noting(const Write* write, Plan::OnRefusal on_refusal,
                                Failures* failures) {
  const Result<> written = co_await perform(*write);
  if (written) co_return;
  record(*write, written.error());
  const bool is_refused = Plan::is_refusal(written.error());
  if (on_refusal != Plan::OnRefusal::stop && is_refused) {
    failures->refusals.emplace_back(write, written.error());
    co_return;
  }
  if (!failures->fatal) failures->fatal.emplace(write, written.error());
  // One object that a webhook protects would otherwise hold up all that follow it, at every run.
  failures->ends_group |=
      !is_refused || write->verb == Write::Verb::create || write->verb == Write::Verb::apply;
}

// Conditions are set on the whole list, so that other programs' conditions and the times of the
// last transitions stay.
Task<Result<>> Executor::set_conditions(std::vector<Value> conditions) {
  if (conditions.empty() || !options_.subject) co_return {};
  const Object subject = *options_.subject;
  const Object* written = rewritten(subject);
  const Source* source = shared_->sources.watching(subject);
  Object latest = written != nullptr ? *written : subject;
  if (written == nullptr && source != nullptr && source->is_partial()) {
    const CacheOptions& cache = source->cache->options();
    constexpr std::array<std::string_view, 2> kConditions{"status", "conditions"};
    constexpr std::array<std::string_view, 2> kGeneration{"metadata", "generation"};
    if (cache.projection || cache.query.metadata_only || !cache.fields.covers(kConditions) ||
        !cache.fields.covers(kGeneration)) {
      const Result<Object> whole = co_await whole_of(subject);
      if (!whole && subject.is_deleting() && whole.error().code() == 404) co_return {};
      KEELSON_CO_TRY(latest, whole);
      offered_.push_back(latest);
    }
  }
  // The generation is the one that the reconciler saw, where it is known.
  const Value& generation =
      (subject.metadata().contains("generation") ? subject : latest).metadata()["generation"];
  const Plan plan =
      Plan().update_status(latest, status_with(latest, conditions, generation, shared_->time()));
  for (const Write& write : plan.writes()) {
    const Result<> set = co_await perform(write);
    // Removing the last finalizer ends the object.
    if (!set && !(latest.is_deleting() && set.error().code() == 404))
      co_return failed(write, set.error());
  }
  co_return {};
}

Error Executor::failed(const Write& write, const Error& error) {
  if (!failure_) has_reported_failure_ = write.events && !write.events->failure_reason.empty();
  failure_ = {.error = error, .verb = write.verb};
  return error.within(fmt::format("{} {}", name_of(write.verb), name_of(write.object)));
}

}  // namespace keelson::controller
