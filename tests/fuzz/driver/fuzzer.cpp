// libFuzzer's entry points. scripts/fuzz.sh sets the variables that they read.

#include <csignal>
#include <cstdlib>
#include <ctime>

#include "keelson/base/file.h"
#include "keelson/base/text.h"

#include "tests/fuzz/targets.h"

namespace keelson::fuzz {
namespace {

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) fatal(fmt::format("{} is not set: run `make fuzz`", name));
  return value;
}

const Target& chosen_target() {
  const std::string name = setting("KEELSON_FUZZ_TARGET");
  for (const Target& target : targets()) {
    if (target.name == name) return target;
  }
  fatal("there is no fuzz target " + quote(name));
}

// In the forms that libFuzzer reads.
Result<> write_inputs(const Target& target, const std::string& folder) {
  KEELSON_TRY(Inputs inputs, read_inputs(target));
  inputs.seeds.insert(inputs.seeds.end(), inputs.findings.begin(), inputs.findings.end());
  for (std::size_t i = 0; i < inputs.seeds.size(); ++i) {
    KEELSON_CHECK(write_file(fmt::format("{}/corpus/seed-{}", folder, i), inputs.seeds[i]));
  }
  std::string dictionary;
  for (const std::string& word : inputs.words) {
    dictionary += '"';
    for (const unsigned char byte : word) dictionary += fmt::format("\\x{:02x}", byte);
    dictionary += "\"\n";
  }
  return write_file(folder + "/dictionary", dictionary);
}

}  // namespace
}  // namespace keelson::fuzz

extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace keelson::fuzz;
  const auto written = write_inputs(chosen_target(), setting("KEELSON_FUZZ_FOLDER"));
  if (!written) keelson::fatal(written.error().message());
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  using namespace keelson::fuzz;
  static const Target& target = chosen_target();
  static const std::clock_t end = std::stol(setting("KEELSON_FUZZ_SECONDS")) * CLOCKS_PER_SEC;
  if (const Verdict verdict = target.run({bytes, size}); !verdict) {
    keelson::fatal(verdict.error().message());
  }
  // libFuzzer's own limit is on the wall clock, so a busy machine would shorten the search.
  if (std::clock() > end) std::raise(SIGUSR1);
  return 0;
}
