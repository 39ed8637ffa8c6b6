#include "apps/policy/apply/batches.h"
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
      // A batch evaluates its documents before its parts, so a new batch keeps the file's order.
      batches.push_back({.file = file});
      for (Document& one : documents) {
        with_room_for(one.value.weight()).documents.push_back(std::move(one));
      }
    }
  }
  return batches;
}

Result<Findings> evaluate_batch(const std::shared_ptr<const Job>& job, const Batch& batch) {
  FileCluster cluster(job->cluster);
  Findings findings;
  const auto evaluate_all = [&](std::span<const Document> documents) -> Result<> {
    for (const Document& document : documents) {
      KEELSON_TRY(const Value resource, as_resource(document));
      if (const std::optional<Error> typo = misspelt_kind(resource)) {
        findings.warnings.push_back(
            fmt::format("{}:{}: {}", document.file->name, document.line, typo->message()));
      }
      ResourceResult evaluated = evaluate_resource(job->offline, resource, {cluster, cluster});
      if (job->presentation.collects_objects) {
        evaluated.mutated = with_nulls_of(document.value, evaluated.mutated);
      }
      evaluated.file = document.file;
      evaluated.line = document.line;
      job->record(evaluated, findings);
    }
    return {};
  };
  KEELSON_CHECK(evaluate_all(batch.documents));
  for (const YamlSource& part : batch.parts) {
    KEELSON_TRY(const std::vector<Document> documents, parse_documents(batch.file, part));
    KEELSON_CHECK(evaluate_all(documents));
  }
  return findings;
}

}  // namespace

void Job::record(const ResourceResult& evaluated, Findings& findings) const {
  findings.add(evaluated, presentation);
  if (offline.explain) findings.explanation += explanation_of(evaluated);
}

Task<Result<Findings>> evaluate_files(std::shared_ptr<const Job> job, InputFiles files) {
  KEELSON_CO_TRY(std::vector<Batch> batches, make_batches(files));
  co_return co_await evaluate_batches(batches.size(), [&](const Pool* pool, std::size_t index) {
    return pool->run(&evaluate_batch, job, std::move(batches[index]));
  });
}

}  // namespace keelson::policy
