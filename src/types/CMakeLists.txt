keelson_module(types USES api)
keelson_tests(types USES types)
