keelson_module(api USES value)
keelson_tests(api USES api testing)
