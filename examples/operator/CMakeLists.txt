# A project of its own: copy this folder to start an operator.
cmake_minimum_required(VERSION 3.25)
project(site_operator LANGUAGES CXX)

set(KEELSON_GIT_URL "" CACHE STRING "Build keelson from this repository, rather than find it installed")
if(KEELSON_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(keelson GIT_REPOSITORY "${KEELSON_GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(keelson)
else()
  find_package(keelson 0.1 REQUIRED)
endif()

add_executable(site-operator main.cpp)
target_link_libraries(site-operator PRIVATE keelson::keelson)

enable_testing()
find_package(GTest REQUIRED)
add_executable(site_test site_test.cpp)
target_link_libraries(site_test PRIVATE keelson::keelson keelson::testing GTest::gtest_main)
target_compile_definitions(site_test PRIVATE OPERATOR="$<TARGET_FILE:site-operator>")
add_dependencies(site_test site-operator)
add_test(NAME site COMMAND site_test WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
