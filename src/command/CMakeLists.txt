keelson_module(command USES base)
keelson_tests(command USES command)
