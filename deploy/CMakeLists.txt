# A sanitizer's runtime does not start in the image, which has no /proc here.
if(NOT TARGET keelson OR NOT KEELSON_INSTALL OR CMAKE_CXX_FLAGS_RELEASE MATCHES "-fsanitize")
  return()
endif()

add_executable(keelson_launcher portable/launcher.cpp)
target_link_options(keelson_launcher PRIVATE -static)
set_target_properties(keelson_launcher PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

keelson_tests(deploy CLUSTER RUNS_KEELSON USES testing)
add_dependencies(deploy_test keelson_archives keelson_launcher)
