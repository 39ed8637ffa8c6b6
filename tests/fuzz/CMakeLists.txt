find_package(OpenSSL 3 REQUIRED)

keelson_module(fuzz USES policy_engine policy_registry policy_sigstore_testing proxy replicate server
  LIBRARIES OpenSSL::Crypto)
keelson_tests(fuzz USES fuzz)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "fuzzer-no-link")
  add_subdirectory(driver)
endif()
