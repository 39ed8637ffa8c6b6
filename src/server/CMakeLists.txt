find_package(OpenSSL 3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

keelson_module(server USES client command LIBRARIES OpenSSL::Crypto PkgConfig::re2 ZLIB::ZLIB)
keelson_tests(server USES server testing LIBRARIES OpenSSL::Crypto)
keelson_tests(server_cluster FOLDER tests/cluster CLUSTER USES manager server testing)
keelson_tests(chain_cluster FOLDER tests/chain CLUSTER USES server testing)
