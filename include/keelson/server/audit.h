#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "keelson/async/task.h"
#include "keelson/base/time.h"
#include "keelson/command/command.h"
#include "keelson/server/request.h"

// audit.k8s.io/v1. A request owns a Draft, which nothing else can see; a sink takes only Records,
// which nothing can change. So no event is ever encoded while it is being annotated.
namespace keelson::audit {

enum class Level : std::uint8_t { none, metadata, request, request_response };
enum class Stage : std::uint8_t { request_received, response_started, response_complete, panic };

// Immutable: any thread. The default records nothing.
class Policy {
 public:
  struct Verdict {
    bool covers(Stage stage) const;

    Level level = Level::none;
    // One bit for each stage.
    unsigned omitted_stages = 0;
    bool omits_managed_fields = false;
  };

  Policy() = default;
  // Refuses unknown fields, since a misspelt one would change what is recorded.
  static Result<Policy> parse(const Value& document);
  static Result<Policy> load(const std::string& path);

  // The first rule that matches the request decides.
  Verdict evaluate(const UserInfo& caller, const Attributes& asked) const;
  // Another name for evaluate(), which released programs use.
  Verdict judge(const UserInfo& caller, const Attributes& asked) const {
    return evaluate(caller, asked);
  }

 private:
  explicit Policy(Value document) : document_(std::move(document)) {}

  Value document_;
};

// One finished event. Immutable: any thread.
class Record {
 public:
  // One line of JSON, without the newline.
  std::string_view json() const { return json_.as_string(); }

 private:
  friend class Draft;
  explicit Record(std::string_view json) : json_(json) {}

  Value json_;
};

// The event of a request that is still being served. One owner.
class Draft {
 public:
  using OneLoop = void;

  // `event` has the fields that are known at the start.
  explicit Draft(Value event) : event_(std::move(event)) {}
  Draft(Draft&&) = default;
  Draft& operator=(Draft&&) = default;

  // If the name is annotated twice, the first text stays.
  void annotate(std::string_view name, std::string_view text);
  void set(Value::Path field, Value value) { event_ = event_.with(field, std::move(value)); }

  // The event as it is now, for a stage before the last.
  Record snapshot(Stage stage) const;
  Record seal() && { return snapshot(Stage::response_complete); }

 private:
  Value event_;
};

// With kube-apiserver's flags and defaults. A plain value.
struct Options {
  struct Delivery {
    // "blocking": a request waits until its record is written, and goes on if that fails.
    // "blocking-strict": it is refused if its first record cannot be written.
    // "batch": it never waits, and records past the buffer are dropped.
    std::string mode;
    std::int64_t buffer_size = 10'000;
    std::int64_t max_batch_size = 400;
    Duration max_batch_wait = 30s;
    // Leaves the bodies out of a larger record, and drops one that is still too large.
    bool truncate = false;
    std::int64_t max_event_bytes = 102'400;
  };

  std::vector<Flag> flags();

  std::string policy_file;

  // "-" is standard output.
  std::string log_path;
  std::string log_format = "json";
  // For these three, 0 means 100 MiB, any number of files, and any age.
  std::int64_t log_max_megabytes = 0;
  std::int64_t log_max_backups = 0;
  std::int64_t log_max_days = 0;
  bool log_compress = false;
  Delivery log{.mode = "blocking", .max_batch_wait = 0s};

  // A kubeconfig whose server is the URL to post to.
  std::string webhook_config_file;
  Duration webhook_initial_backoff = 10s;
  Delivery webhook{.mode = "batch"};
};

// Takes records to the backends. Any thread; the default has none.
class Sink {
 public:
  Sink() = default;

  const Policy& policy() const;
  // Waits for the backends that block, for ten seconds at most. False when a strict one failed.
  Task<bool> write(Record record) const;
  // Never waits.
  void post(const Record& record) const;

 private:
  friend class Backends;
  struct State;

  std::shared_ptr<const State> state_;
};

// The log file and the webhook, each on a thread of its own until this is dropped. One loop.
class Backends {
 public:
  using OneLoop = void;

  static Task<Result<std::unique_ptr<Backends>>> start(Options options);
  ~Backends();

  const Sink& sink() const { return sink_; }
  // Ends once every record given so far is written or has failed.
  Task<> flush() const;

 private:
  struct Threads;
  Backends();

  Sink sink_;
  std::unique_ptr<Threads> threads_;
};

}  // namespace keelson::audit
