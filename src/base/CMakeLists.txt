find_package(fmt REQUIRED GLOBAL)
find_library(KEELSON_PROMETHEUS_CORE prometheus-cpp-core REQUIRED)
find_library(KEELSON_CCTZ cctz REQUIRED)

keelson_module(base LIBRARIES ${KEELSON_CCTZ} ${KEELSON_PROMETHEUS_CORE} Threads::Threads)
target_link_libraries(keelson_base PUBLIC fmt::fmt)
keelson_tests(base USES base)
