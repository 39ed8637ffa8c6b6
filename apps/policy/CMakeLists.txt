add_subdirectory(engine)
keelson_module(policy USES policy_engine command client)
keelson_tests(policy RUNS_KEELSON USES policy testing)
keelson_tests(policy_cluster FOLDER tests/cluster CLUSTER RUNS_KEELSON USES testing)
