find_package(simdjson REQUIRED)
pkg_check_modules(yaml REQUIRED IMPORTED_TARGET yaml-0.1)

keelson_module(value USES base LIBRARIES simdjson::simdjson PkgConfig::yaml)
keelson_tests(value USES value)
