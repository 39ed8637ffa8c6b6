# Stands in for the test `last_release` where git does not have the released COMMIT.
set(reason "git lacks the released commit ${COMMIT}. Fetch the whole history, then run CMake again.")
if("$ENV{KEELSON_REQUIRE_HISTORY}")
  message(FATAL_ERROR "${reason}")
endif()
# This is how GoogleTest says it, which `make test` looks for.
message("${reason}\n[  SKIPPED ] last_release")
