find_package(OpenSSL 3 REQUIRED)

keelson_module(controller_manager USES command endpoints expr manager types LIBRARIES OpenSSL::Crypto)
keelson_tests(controller_manager USES controller_manager testing LIBRARIES OpenSSL::Crypto)
keelson_tests(controller_manager_cluster FOLDER tests/cluster CLUSTER RUNS_KEELSON USES cache testing types
  LIBRARIES OpenSSL::Crypto)
