pkg_check_modules(re2 REQUIRED IMPORTED_TARGET re2)

keelson_module(expr USES api LIBRARIES PkgConfig::re2)
keelson_tests(expr USES expr)
