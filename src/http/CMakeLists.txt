find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(nghttp2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2)

keelson_module(http USES async LIBRARIES OpenSSL::SSL PkgConfig::nghttp2)
keelson_tests(http USES http testing LIBRARIES OpenSSL::SSL)
keelson_tests(http_cluster FOLDER tests/cluster CLUSTER USES http testing)
