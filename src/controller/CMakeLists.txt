keelson_module(controller USES cache)
keelson_tests(controller USES controller)
keelson_tests(controller_cluster FOLDER tests/cluster CLUSTER USES controller manager testing)
