find_package(ZLIB REQUIRED)
keelson_module(policy_serve USES policy_engine policy_registry manager LIBRARIES ZLIB::ZLIB)
keelson_tests(policy_serve USES policy_serve)
keelson_tests(policy_serve_cluster FOLDER tests/cluster CLUSTER RUNS_KEELSON USES api testing)
