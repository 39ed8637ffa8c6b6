#include <unistd.h>

#include <algorithm>
#include <map>

#include "keelson/async/scope.h"
#include "keelson/async/threads.h"

#include "apps/policy/apply/job.h"

namespace keelson::policy {
namespace {

constexpr std::size_t kBatchBytes = 256U << 10U;

// What one thread takes at a time: text to parse, or items of a List too long for one batch.
struct Batch {
  std::shared_ptr<const InputFile> file;
  // They point into the file.
  std::vector<YamlSource> parts;
  std::vector<Document> documents;
  std::size_t bytes = 0;
};

Result<std::vector<Batch>> make_batches(const InputFiles& files) {
  std::vector<Batch> batches;
  for (const auto& file : files) {
    const auto with_room_for = [&](std::size_t bytes) -> Batch& {
      if (batches.empty() || batches.back().file != file || batches.back().bytes >= kBatchBytes) {
        batches.push_back({.file = file});
      }
      batches.back().bytes += bytes;
      return batches.back();
    };
    for (const YamlSource& part : split_yaml(file->source())) {
      if (part.text.size() < kBatchBytes) {
        with_room_for(part.text.size()).parts.push_back(part);
        continue;
      }
      KEELSON_TRY(std::vector<Document> documents, parse_documents(file, part));
      // A batch judges its documents before its parts.
      batches.push_back({.file = file});
      for (Document& one : documents) {
        with_room_for(one.value.weight()).documents.push_back(std::move(one));
      }
    }
  }
  return batches;
}

Result<Findings> judge_batch(const std::shared_ptr<const Job>& job, const Batch& batch) {
  FileCluster cluster(job->cluster);
  Findings findings;
  const auto judge_all = [&](std::span<const Document> documents) -> Result<> {
    for (const Document& document : documents) {
      KEELSON_TRY(const Value resource, as_resource(document));
      job->record(judge(job->trial, resource, {cluster, cluster}), findings);
    }
    return {};
  };
  KEELSON_CHECK(judge_all(batch.documents));
  for (const YamlSource& part : batch.parts) {
    KEELSON_TRY(const std::vector<Document> documents, parse_documents(batch.file, part));
    KEELSON_CHECK(judge_all(documents));
  }
  return findings;
}

class BatchRun {
 public:
  BatchRun(std::shared_ptr<const Job> job, std::vector<Batch> batches)
      : job_(std::move(job)), batches_(std::move(batches)) {}

  Task<Result<Findings>> run() {
    Scope workers;
    // Two a core, so that a thread need not wait for this loop.
    for (std::size_t i = 0; i < available_cores() * 2; ++i) workers.spawn(work());
    co_await workers.join();
    if (shows_progress_) print("\r\x1b[K", stderr);
    Findings all;
    for (auto& [index, findings] : done_) {
      if (!findings) co_return findings.error();
      all.append(*std::move(findings));
    }
    co_return all;
  }

 private:
  Task<> work() {
    while (next_ < batches_.size()) {
      const std::size_t index = next_++;
      Result<Findings> findings =
          co_await pool_.run(&judge_batch, job_, std::move(batches_[index]));
      if (!findings) next_ = batches_.size();
      done_.emplace(index, std::move(findings));
      if (shows_progress_) {
        print(fmt::format("\r{}% of the resources", done_.size() * 100 / batches_.size()), stderr);
      }
    }
  }

  std::shared_ptr<const Job> job_;
  std::vector<Batch> batches_;
  bool shows_progress_ = batches_.size() > 16 && isatty(STDERR_FILENO) != 0;
  std::size_t next_ = 0;
  std::map<std::size_t, Result<Findings>> done_;
  Pool pool_;
};

}  // namespace

void Job::record(const Judgement& judgement, Findings& findings) const {
  findings.add(judgement, presentation);
  if (trial.explain) findings.explanation += explanation_of(judgement);
}

Task<Result<Findings>> judge_files(std::shared_ptr<const Job> job, InputFiles files) {
  KEELSON_CO_TRY(std::vector<Batch> batches, make_batches(files));
  BatchRun run(std::move(job), std::move(batches));
  co_return co_await run.run();
}

}  // namespace keelson::policy
