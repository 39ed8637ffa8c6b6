keelson_module(cache USES client)
keelson_tests(cache USES cache)
keelson_tests(cache_cluster FOLDER tests/cluster CLUSTER USES cache testing)
