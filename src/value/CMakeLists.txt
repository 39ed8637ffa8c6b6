find_package(simdjson REQUIRED)

keelson_module(value USES base LIBRARIES simdjson::simdjson)
keelson_tests(value USES value)
