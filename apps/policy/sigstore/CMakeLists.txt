find_package(OpenSSL 3 REQUIRED)
pkg_check_modules(cbor REQUIRED IMPORTED_TARGET libcbor)
keelson_module(policy_sigstore USES expr LIBRARIES OpenSSL::Crypto PkgConfig::cbor)

if(KEELSON_BUILD_TESTS)
  add_subdirectory(testing)
endif()
keelson_tests(policy_sigstore USES policy_sigstore_testing LIBRARIES OpenSSL::Crypto)
