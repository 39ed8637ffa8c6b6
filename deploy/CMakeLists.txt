# A sanitizer's runtime does not start in the image, which has no /proc here.
if(NOT TARGET keelson OR NOT KEELSON_INSTALL OR CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  return()
endif()

keelson_tests(deploy CLUSTER RUNS_KEELSON USES testing)
add_dependencies(deploy_test keelson_archives)
