find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)
keelson_module(policy_engine USES api expr LIBRARIES OpenSSL::Crypto PkgConfig::re2)
keelson_tests(policy_engine USES policy_engine)
