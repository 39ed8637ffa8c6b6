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

// Evaluates documents in order. Those that wait for a registry are set aside with the ones after
// them, so that their images are fetched side by side.
class BatchEvaluation {
 public:
  explicit BatchEvaluation(const Job& job) : job_(job), cluster_(job.cluster) {
    cluster_.images().defer();
  }

  Result<> add(std::span<const Document> documents) {
    for (const Document& document : documents) {
      KEELSON_TRY(const Value resource, as_resource(document));
      if (const std::optional<Error> typo = misspelt_kind(resource)) {
        findings_.warnings.push_back(
            fmt::format("{}:{}: {}", document.file->name, document.line, typo->message()));
      }
      ResourceResult evaluated = evaluate(resource);
      if (evaluated.incomplete || !waiting_.empty()) {
        waiting_.push_back({document, resource, std::move(evaluated)});
      } else {
        record(document, evaluated);
      }
    }
    return {};
  }

  Findings finish() && {
    while (cluster_.images().fetch_deferred()) {
      for (Waiting& one : waiting_) {
        if (one.evaluated.incomplete) one.evaluated = evaluate(one.resource);
      }
    }
    for (Waiting& one : waiting_) record(one.document, one.evaluated);
    return std::move(findings_);
  }

 private:
  struct Waiting {
    Document document;
    Value resource;
    ResourceResult evaluated;
  };

  ResourceResult evaluate(const Value& resource) {
    return evaluate_resource(job_.offline, resource, {cluster_, cluster_});
  }

  void record(const Document& document, ResourceResult& evaluated) {
    if (job_.presentation.collects_objects) {
      evaluated.mutated = with_nulls_of(document.value, evaluated.mutated);
    }
    evaluated.file = document.file;
    evaluated.line = document.line;
    job_.record(evaluated, findings_);
  }

  const Job& job_;
  FileCluster cluster_;
  Findings findings_;
  std::vector<Waiting> waiting_;
};

Result<Findings> evaluate_batch(const std::shared_ptr<const Job>& job, const Batch& batch) {
  BatchEvaluation evaluation(*job);
  KEELSON_CHECK(evaluation.add(batch.documents));
  for (const YamlSource& part : batch.parts) {
    KEELSON_TRY(const std::vector<Document> documents, parse_documents(batch.file, part));
    KEELSON_CHECK(evaluation.add(documents));
  }
  return std::move(evaluation).finish();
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
