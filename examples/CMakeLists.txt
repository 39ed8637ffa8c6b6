# operator/ is also a project of its own, which tests/OutsideProject.cmake builds and tests.
set(examples announcer operator watch webhook)
foreach(example IN LISTS examples)
  add_executable(example_${example} ${example}/main.cpp)
  target_link_libraries(example_${example} PRIVATE keelson::keelson)
  target_include_directories(example_${example} PRIVATE "${PROJECT_SOURCE_DIR}")
  set_target_properties(example_${example} PROPERTIES OUTPUT_NAME ${example}
                        RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  keelson_use_precompiled(example_${example} standard)
endforeach()

keelson_tests(examples CLUSTER USES api http testing)
file(RELATIVE_PATH folder "${PROJECT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_definitions(examples_test PRIVATE "EXAMPLES=\"./${folder}/\"")
list(TRANSFORM examples PREPEND example_)
add_dependencies(examples_test ${examples})
