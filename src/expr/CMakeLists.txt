pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
find_library(KEELSON_CCTZ cctz REQUIRED)

keelson_module(expr USES api LIBRARIES PkgConfig::re2 ${KEELSON_CCTZ})
keelson_tests(expr USES expr)
keelson_tests(expr_cluster FOLDER tests/cluster CLUSTER USES expr testing)
