if(KEELSON_BUILD_PROGRAMS)
  add_subdirectory(fuzz)
  add_subdirectory(simulation)
  keelson_tests(faults FOLDER faults CLUSTER RUNS_KEELSON USES testing)
  keelson_tests(limits FOLDER limits RUNS_KEELSON USES testing)
  keelson_tests(limits_cluster FOLDER limits/cluster CLUSTER RUNS_KEELSON USES client testing)
  add_test(NAME soak COMMAND python3 -m soak --keelson $<TARGET_FILE:keelson> --seconds 4
           WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  set_tests_properties(soak PROPERTIES LABELS cluster COST 100 TIMEOUT 900)
endif()

# Tests of the library as its users get it.

string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
set(flags "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}")

separate_arguments(compiler UNIX_COMMAND "${flags} -std=c++23 -pthread")
get_target_property(user_options keelson_library INTERFACE_COMPILE_OPTIONS)
list(PREPEND compiler "${CMAKE_CXX_COMPILER}" "-I${PROJECT_SOURCE_DIR}/include" ${user_options})
if(TARGET keelson_standard_headers)
  list(APPEND compiler -include-pch "${PROJECT_BINARY_DIR}/standard.pch")
endif()

file(GLOB sources CONFIGURE_DEPENDS compile_fail/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_test(NAME compile_fail.${name}
           COMMAND "${CMAKE_COMMAND}" "-DCOMPILER=${compiler}" "-DSOURCE=${source}"
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/CompileFail.cmake")
endforeach()

include(LastRelease.cmake)

if(KEELSON_INSTALL)
  add_test(NAME outside_project
           COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DBUILD=${PROJECT_BINARY_DIR}"
                   "-DWORK=${PROJECT_BINARY_DIR}/outside" "-DCOMPILER=${CMAKE_CXX_COMPILER}"
                   "-DFLAGS=${flags}" "-DLINKER_FLAGS=${CMAKE_EXE_LINKER_FLAGS}"
                   -P "${CMAKE_CURRENT_SOURCE_DIR}/OutsideProject.cmake")
  set_tests_properties(outside_project PROPERTIES LABELS cluster COST 100 TIMEOUT 900)
endif()
