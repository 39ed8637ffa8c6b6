add_subdirectory(engine)
keelson_module(policy USES policy_engine command client)
keelson_tests(policy RUNS_KEELSON USES policy testing)
