find_package(OpenSSL 3 REQUIRED)

# A library, so that it is optimised as the product is.
keelson_module(simulation USES controller_manager endpoints policy_serve replicate
  LIBRARIES OpenSSL::Crypto)
keelson_tests(simulation USES simulation testing LIBRARIES OpenSSL::Crypto)
keelson_tests(contract FOLDER tests/cluster CLUSTER USES simulation testing)
