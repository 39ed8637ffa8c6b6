pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET liblz4)

keelson_module(proxy USES command manager LIBRARIES PkgConfig::isal PkgConfig::lz4)
keelson_tests(proxy USES proxy)
keelson_tests(proxy_cluster FOLDER tests/cluster CLUSTER RUNS_KEELSON USES proxy testing)
keelson_tests(fleet FOLDER fleet/tests USES proxy)
keelson_tests(fleet_cluster FOLDER fleet/tests/cluster CLUSTER RUNS_KEELSON USES http testing)
