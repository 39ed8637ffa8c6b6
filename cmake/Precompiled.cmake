# Precompiled standard and GoogleTest headers, which save one second a source and three a test.
#
# target_precompile_headers() would write the checkout's path into them, and so make ccache miss
# in every other checkout. These name system headers only, and come out the same everywhere.

set(keelson_standard_headers
    algorithm array atomic charconv chrono cmath coroutine cstdint cstring deque expected
    functional map memory optional set span string string_view unordered_map unordered_set utility
    variant vector fmt/core.h)

function(keelson_precompile name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;OPTIONS")
  string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
  separate_arguments(flags UNIX_COMMAND "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}")
  list(TRANSFORM arg_HEADERS PREPEND "--include=")
  set(output "${PROJECT_BINARY_DIR}/${name}.pch")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_CXX_COMPILER}" ${flags} -std=c++23 -pthread ${arg_OPTIONS} ${arg_HEADERS}
            -fpch-instantiate-templates -Xclang -fno-pch-timestamp -MD -MF "${output}.d"
            -x c++-header "${KEELSON_FEATURES_HEADER}" -o "${output}"
    DEPFILE "${output}.d"
    COMMENT "Precompiling the ${name} headers"
    VERBATIM)
  add_custom_target(keelson_${name}_headers DEPENDS "${output}")
endfunction()

if(KEELSON_PRECOMPILE_HEADERS AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # The compiler wants a main file, and this one is the same in every checkout.
  find_file(KEELSON_FEATURES_HEADER features.h REQUIRED)
  keelson_precompile(standard HEADERS ${keelson_standard_headers})
  if(KEELSON_BUILD_TESTS)
    keelson_precompile(test HEADERS ${keelson_standard_headers} gtest/gtest.h
                       OPTIONS -O0 -DGTEST_HAS_PTHREAD=1)
  endif()
endif()

# Compiles `target` with the `standard` or the `test` headers.
function(keelson_use_precompiled target name)
  if(NOT TARGET keelson_${name}_headers)
    return()
  endif()
  set(header "${PROJECT_BINARY_DIR}/${name}.pch")
  add_dependencies(${target} keelson_${name}_headers)
  target_compile_options(${target} PRIVATE -pthread "SHELL:-include-pch \"${header}\"")
  get_target_property(sources ${target} SOURCES)
  set_source_files_properties(${sources} PROPERTIES OBJECT_DEPENDS "${header}")
endfunction()
