find_package(OpenSSL 3 REQUIRED)
keelson_module(policy_registry USES policy_engine policy_sigstore client command
               LIBRARIES OpenSSL::Crypto)
keelson_tests(policy_registry USES policy_registry policy_sigstore_testing testing)

# `make bench` verifies the images that this serves.
if(KEELSON_BUILD_TESTS)
  add_executable(signed_registry EXCLUDE_FROM_ALL tests/bench/signed_registry.cpp)
  target_link_libraries(signed_registry PRIVATE keelson_policy_sigstore_testing keelson_http)
  target_include_directories(signed_registry PRIVATE "${PROJECT_SOURCE_DIR}")
  set_target_properties(signed_registry PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()
