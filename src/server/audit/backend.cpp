#include "src/server/audit/backend.h"

#include <deque>

#include "keelson/async/scope.h"
#include "keelson/base/log.h"
#include "keelson/base/text.h"
#include "keelson/value/json.h"

namespace keelson::audit {
namespace {

constexpr std::size_t kBufferBytes = 64U << 20U;
constexpr std::size_t kMaxBatchBytes = 8U << 20U;

metrics::Counter events_of(std::string_view backend, std::string_view result) {
  return {"keelson_audit_events_total",
          "Audit events that were written, failed, or were dropped for lack of room.",
          {{"backend", backend}, {"result", result}}};
}

// Empty when it is too large even without its bodies.
std::string truncated(std::string_view json, std::int64_t max_bytes) {
  const Result<Value> event = parse_json(json);
  if (!event) return {};
  const std::string shorter = to_json(event->without("requestObject")
                                          .without("responseObject")
                                          .with({"annotations", "audit.k8s.io/truncated"}, "true"));
  return std::ssize(shorter) <= max_bytes ? shorter : std::string();
}

Result<> check_delivery(std::string_view backend, const Options::Delivery& delivery) {
  if (delivery.mode != "batch" && delivery.mode != "blocking" &&
      delivery.mode != "blocking-strict") {
    return fail("--audit-{}-mode {} is not blocking, blocking-strict or batch", backend,
                quote(delivery.mode));
  }
  if (delivery.buffer_size <= 0 || delivery.max_batch_size <= 0 || delivery.max_event_bytes <= 0) {
    return fail("the sizes of --audit-{}-batch-* and -truncate-* must be positive", backend);
  }
  if (delivery.max_batch_wait < 0s || delivery.max_batch_wait > 24h) {
    return fail("--audit-{}-batch-max-wait is not between 0 and 24h", backend);
  }
  return {};
}

class BatchWriter {
 public:
  BatchWriter(std::string_view name, Options::Delivery delivery,
              std::unique_ptr<Destination> destination)
      : delivery_(std::move(delivery)),
        destination_(std::move(destination)),
        written_(events_of(name, "written")),
        failed_(events_of(name, "failed")),
        dropped_(events_of(name, "dropped")) {}

  BackendQueue queue() const {
    // Each record of a blocking backend has a request waiting, which bounds their number.
    const bool blocks = delivery_.mode != "batch";
    return {
        .sender = arrivals_.sender(),
        .least_weight = blocks ? 0 : kBufferBytes / static_cast<std::size_t>(delivery_.buffer_size),
        .blocks = blocks,
        .is_strict = delivery_.mode == "blocking-strict",
        .dropped = dropped_};
  }

  Task<> run() {
    while (true) {
      const std::vector<Entry> batch = co_await gather();
      const bool is_written = co_await deliver(&batch);
      for (const Entry& entry : batch) {
        if (entry.written) entry.written->send(is_written);
      }
    }
  }

 private:
  Task<std::vector<Entry>> gather() {
    std::vector<Entry> batch{co_await arrivals_.receive()};
    const Instant deadline = now() + (delivery_.mode == "batch" ? delivery_.max_batch_wait : 0s);
    for (std::size_t bytes = 0; std::ssize(batch) < delivery_.max_batch_size;) {
      const std::optional<Record>& last = batch.back().record;
      if (!last) break;
      bytes += last->json().size();
      if (bytes >= kMaxBatchBytes) break;
      if (arrivals_.has_item()) {
        batch.push_back(co_await arrivals_.receive());
        continue;
      }
      if (now() >= deadline) break;
      auto next = co_await with_deadline(deadline, arrivals_.receive());
      if (!next) break;
      batch.push_back(*std::move(next));
    }
    co_return batch;
  }

  Task<bool> deliver(const std::vector<Entry>* batch) {
    std::deque<std::string> shortened;
    std::vector<std::string_view> events;
    for (const Entry& entry : *batch) {
      if (!entry.record) continue;
      std::string_view json = entry.record->json();
      if (delivery_.truncate && std::ssize(json) > delivery_.max_event_bytes) {
        json = shortened.emplace_back(truncated(json, delivery_.max_event_bytes));
      }
      if (json.empty()) dropped_.add();
      if (!json.empty()) events.push_back(json);
    }
    if (events.empty()) co_return true;
    const Result<> done = co_await destination_->write(&events);
    (done ? written_ : failed_).add(static_cast<double>(events.size()));
    if (!done && now() >= quiet_until_) {
      quiet_until_ = now() + 10s;
      log::error("audit events are being lost", {{"error", done.error().message()}});
    }
    co_return done.has_value();
  }

  Options::Delivery delivery_;
  std::unique_ptr<Destination> destination_;
  Mailbox<Entry> arrivals_{kBufferBytes};
  metrics::Counter written_;
  metrics::Counter failed_;
  metrics::Counter dropped_;
  Instant quiet_until_;
};

}  // namespace

bool BackendQueue::send(Entry entry) const {
  if (!entry.record) return sender.send(std::move(entry), 0);
  const std::size_t weight = std::max(least_weight, entry.record->json().size());
  if (sender.send(std::move(entry), weight)) return true;
  dropped.add();
  return false;
}

Task<> run_backend(Backend backend, Options options, Mailbox<Result<BackendQueue>>::Sender opened) {
  const bool is_log = backend == Backend::log;
  const std::string_view name = is_log ? "log" : "webhook";
  const Options::Delivery& delivery = is_log ? options.log : options.webhook;
  if (const Result<> checked = check_delivery(name, delivery); !checked) {
    opened.send(checked.error());
    co_return;
  }
  auto destination = is_log ? open_log(options) : open_webhook(options);
  if (!destination) {
    opened.send(destination.error());
    co_return;
  }
  BatchWriter writer(name, delivery, *std::move(destination));
  opened.send(writer.queue());
  co_await writer.run();
}

}  // namespace keelson::audit
