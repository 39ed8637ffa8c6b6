# g++ 12 miscompiles temporaries inside co_await into a silent double free, and
# clang before 19 cannot use libstdc++'s <expected>.
if((CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
   OR (CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 19))
  message(FATAL_ERROR
    "keelson needs clang 19 or newer (or g++ 13, which is untested), not ${CMAKE_CXX_COMPILER_ID} "
    "${CMAKE_CXX_COMPILER_VERSION}. Set CXX=clang++-19 and use a new build folder.")
endif()
