keelson_module(client USES api http)
keelson_tests(client USES client testing)
keelson_tests(client_cluster FOLDER tests/cluster CLUSTER USES client testing)
