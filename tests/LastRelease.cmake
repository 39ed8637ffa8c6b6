# The test `last_release`: the examples and apps of the last release compile, unchanged, against
# today's headers. The examples are linked too. The test builds a target that `all` leaves out, so
# only what a change to the headers touches is compiled again.
#
# `compiler` is the command with which a user of the library compiles.

set(release_commit ce457399acdb88e7b2da36157d9dbfc72882d344)

set(release "${PROJECT_BINARY_DIR}/last_release/${release_commit}")
if(NOT EXISTS "${release}")
  file(MAKE_DIRECTORY "${release}.partial")
  execute_process(COMMAND git archive "--output=${release}.tar" ${release_commit} apps examples
                  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" RESULT_VARIABLE status ERROR_QUIET)
  if(NOT status EQUAL 0)
    add_test(NAME last_release COMMAND "${CMAKE_COMMAND}" "-DCOMMIT=${release_commit}"
                                       -P "${CMAKE_CURRENT_LIST_DIR}/MissingHistory.cmake")
    set_tests_properties(last_release PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED")
    return()
  endif()
  file(ARCHIVE_EXTRACT INPUT "${release}.tar" DESTINATION "${release}.partial")
  file(RENAME "${release}.partial" "${release}")
endif()

# Each module is checked as one file. One that is inside another comes first and takes its sources.
file(GLOB_RECURSE modules RELATIVE "${release}" "${release}/apps/*/CMakeLists.txt")
list(TRANSFORM modules REPLACE "/CMakeLists.txt$" "")
list(SORT modules ORDER DESCENDING)
file(GLOB_RECURSE remaining RELATIVE "${release}" "${release}/apps/*.cpp")
list(FILTER remaining EXCLUDE REGEX "/tests/")
set(stamps)
foreach(module IN LISTS modules)
  set(includes ${remaining})
  list(FILTER includes INCLUDE REGEX "^${module}/")
  list(FILTER remaining EXCLUDE REGEX "^${module}/")
  list(TRANSFORM includes REPLACE ".+" "#include \"\\0\"\n")
  list(JOIN includes "" includes)
  string(MAKE_C_IDENTIFIER "${module}" name)
  set(unit "${release}/${name}")
  file(CONFIGURE OUTPUT "${unit}.cpp" CONTENT "${includes}")
  add_custom_command(
    OUTPUT "${unit}.checked"
    COMMAND ${CMAKE_CXX_COMPILER_LAUNCHER} ${compiler} "-I${release}" -fsyntax-only
            -MD -MF "${unit}.d" "${unit}.cpp"
    COMMAND "${CMAKE_COMMAND}" -E touch "${unit}.checked"
    DEPFILE "${unit}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}"
    COMMENT "Checking the released ${module}"
    VERBATIM)
  list(APPEND stamps "${unit}.checked")
endforeach()
add_custom_target(last_release DEPENDS ${stamps})
if(TARGET keelson_standard_headers)
  add_dependencies(last_release keelson_standard_headers)
endif()

file(GLOB examples RELATIVE "${release}/examples" "${release}/examples/*/main.cpp")
list(TRANSFORM examples REPLACE "/.*" "")
foreach(example IN LISTS examples)
  add_executable(released_${example} EXCLUDE_FROM_ALL "${release}/examples/${example}/main.cpp")
  target_link_libraries(released_${example} PRIVATE keelson::keelson)
  target_include_directories(released_${example} PRIVATE "${release}")
  keelson_use_precompiled(released_${example} standard)
  add_dependencies(last_release released_${example})
endforeach()

if(NOT stamps OR NOT examples)
  message(FATAL_ERROR "${release} lacks the apps or the examples; remove it and run CMake again")
endif()
add_test(NAME last_release
         COMMAND "${CMAKE_COMMAND}" --build "${PROJECT_BINARY_DIR}" --target last_release --parallel 2)
set_tests_properties(last_release PROPERTIES COST 50 TIMEOUT 900)
