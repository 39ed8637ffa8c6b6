keelson_module(policy_sigstore_testing USES policy_sigstore LIBRARIES OpenSSL::Crypto PkgConfig::cbor)
