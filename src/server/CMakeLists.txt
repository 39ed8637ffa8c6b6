find_package(OpenSSL 3 REQUIRED)

keelson_module(server USES client LIBRARIES OpenSSL::Crypto)
keelson_tests(server USES server testing)
keelson_tests(server_cluster FOLDER tests/cluster CLUSTER USES manager server testing)
