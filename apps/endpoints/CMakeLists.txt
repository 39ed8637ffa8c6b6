keelson_module(endpoints USES command manager types)
keelson_tests(endpoints USES endpoints)
keelson_tests(endpoints_cluster FOLDER tests/cluster CLUSTER RUNS_KEELSON USES api testing)
