# Adds every folder under `parent` that has a CMakeLists.txt.
function(keelson_add_subdirectories parent)
  file(GLOB lists CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/${parent}/*/CMakeLists.txt")
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory("${folder}")
  endforeach()
endfunction()

# The sources of the current folder, leaving out tests/ and folders that are modules of their own.
function(keelson_own_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cpp)
  list(FILTER sources EXCLUDE REGEX "(^|/)tests/")
  file(GLOB nested CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" */CMakeLists.txt)
  foreach(list IN LISTS nested)
    cmake_path(GET list PARENT_PATH folder)
    list(FILTER sources EXCLUDE REGEX "^${folder}/")
  endforeach()
  set(${result} "${sources}" PARENT_SCOPE)
endfunction()

# keelson_module(name USES modules... LIBRARIES targets...) defines the library keelson_<name>.
function(keelson_module name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;LIBRARIES")
  keelson_own_sources(sources)
  add_library(keelson_${name} STATIC ${sources})
  list(TRANSFORM arg_USES PREPEND keelson_)
  target_link_libraries(keelson_${name} PUBLIC ${arg_USES} PRIVATE ${arg_LIBRARIES})
  target_compile_features(keelson_${name} PUBLIC cxx_std_23)
  target_include_directories(keelson_${name}
    PUBLIC "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
    PRIVATE "${PROJECT_SOURCE_DIR}")
endfunction()

# keelson_tests(name USES modules... LIBRARIES targets... [FOLDER tests] [CLUSTER]) builds the
# folder's sources into the program <name>_test. CLUSTER marks tests that start a control plane
# or run the keelson binary.
function(keelson_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "CLUSTER" "FOLDER" "USES;LIBRARIES")
  if(NOT arg_FOLDER)
    set(arg_FOLDER tests)
  endif()
  file(GLOB sources CONFIGURE_DEPENDS "${arg_FOLDER}/*.cpp")
  if(NOT KEELSON_BUILD_TESTS OR NOT sources)
    return()
  endif()
  add_executable(${name}_test ${sources})
  list(TRANSFORM arg_USES PREPEND keelson_)
  target_link_libraries(${name}_test PRIVATE ${arg_USES} ${arg_LIBRARIES} GTest::gtest_main)
  target_include_directories(${name}_test PRIVATE "${PROJECT_SOURCE_DIR}")
  # Optimising test bodies triples their build time and buys nothing.
  target_compile_options(${name}_test PRIVATE -O0)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(${name} PROPERTIES TIMEOUT 900)
  if(arg_CLUSTER)
    set_tests_properties(${name} PROPERTIES LABELS cluster)
  endif()
endfunction()
