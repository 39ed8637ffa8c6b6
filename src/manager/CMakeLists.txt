keelson_module(manager USES controller command server)
keelson_tests(manager_cluster FOLDER tests/cluster CLUSTER RUNS_KEELSON USES testing)
