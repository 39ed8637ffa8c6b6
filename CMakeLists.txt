cmake_minimum_required(VERSION 3.25)
project(keelson VERSION 0.1.0 LANGUAGES CXX)

option(KEELSON_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(KEELSON_BUILD_PROGRAMS "Build the keelson binary" ${PROJECT_IS_TOP_LEVEL})
option(KEELSON_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

include(cmake/Compiler.cmake)
include(cmake/Modules.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
if(KEELSON_BUILD_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
endif()

keelson_add_subdirectories(src)
if(KEELSON_BUILD_PROGRAMS)
  keelson_add_subdirectories(apps)
  if(EXISTS "${PROJECT_SOURCE_DIR}/cli/CMakeLists.txt")
    add_subdirectory(cli)
  endif()
endif()
