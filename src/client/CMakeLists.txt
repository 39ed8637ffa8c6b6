keelson_module(client USES api http)
keelson_tests(client USES client testing)
