# Uses keelson as another project would, from a copy of examples/operator. It builds and tests that
# against an install which has been moved. With FetchContent it compiles only the example, since
# linking would build the library a second time.

function(run)
  execute_process(COMMAND ${ARGN} WORKING_DIRECTORY "${WORK}" COMMAND_ERROR_IS_FATAL ANY)
endfunction()

file(REMOVE_RECURSE "${WORK}")
file(COPY "${SOURCE}/examples/operator" DESTINATION "${WORK}")
set(configure "${CMAKE_COMMAND}" -G Ninja -S operator "-DCMAKE_CXX_COMPILER=${COMPILER}"
              "-DCMAKE_CXX_FLAGS=${FLAGS} -O0" "-DCMAKE_EXE_LINKER_FLAGS=${LINKER_FLAGS}")

run("${CMAKE_COMMAND}" --install "${BUILD}" --component library --prefix "${WORK}/first")
file(RENAME "${WORK}/first" "${WORK}/prefix")
run(${configure} -B found "-DCMAKE_PREFIX_PATH=${WORK}/prefix")
run("${CMAKE_COMMAND}" --build found)
run("${CMAKE_CTEST_COMMAND}" --test-dir found --output-on-failure --no-tests=error)

run(${configure} -B fetched "-DKEELSON_GIT_URL=${SOURCE}" "-DFETCHCONTENT_SOURCE_DIR_KEELSON=${SOURCE}")
run("${CMAKE_COMMAND}" --build fetched --target CMakeFiles/site-operator.dir/main.cpp.o)

file(REMOVE_RECURSE "${WORK}")
