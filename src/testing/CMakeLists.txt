find_package(OpenSSL 3 REQUIRED)

keelson_module(testing USES value LIBRARIES OpenSSL::SSL Threads::Threads)
keelson_tests(testing USES testing)
keelson_tests(testing_cluster FOLDER tests/cluster CLUSTER USES testing)
