# A library, so that it is optimised as the product is.
keelson_module(simulation USES controller_manager endpoints policy_serve replicate)
keelson_tests(simulation USES simulation testing)
keelson_tests(contract FOLDER tests/cluster CLUSTER USES simulation testing)
