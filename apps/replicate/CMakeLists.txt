pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

keelson_module(replicate USES command manager LIBRARIES PkgConfig::re2)
keelson_tests(replicate USES replicate)
keelson_tests(replicate_cluster FOLDER tests/cluster CLUSTER RUNS_KEELSON USES testing)
