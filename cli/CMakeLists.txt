# Each apps/NAME/command.h becomes the subcommand NAME.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}"
     "${PROJECT_SOURCE_DIR}/apps/*/command.h")
foreach(header IN LISTS headers)
  string(REGEX REPLACE "^apps/|/command.h$" "" app "${header}")
  if(TARGET keelson_${app})
    list(APPEND libraries keelson_${app})
    string(APPEND includes "#include \"${header}\"\n")
    string(APPEND commands "${app}::command(), ")
  endif()
endforeach()
configure_file(programs.cpp.in programs.cpp @ONLY)

# Runs in every build, but writes its one small file only when the commit has changed.
add_custom_target(keelson_version
  COMMAND "${CMAKE_COMMAND}" "-DVERSION=${PROJECT_VERSION}" -P "${CMAKE_CURRENT_SOURCE_DIR}/Version.cmake"
  BYPRODUCTS version.cpp
  COMMENT "Reading the commit"
  VERBATIM)

add_executable(keelson main.cpp completion.cpp kyverno.cpp man_page.cpp
                       "${CMAKE_CURRENT_BINARY_DIR}/programs.cpp"
                       "${CMAKE_CURRENT_BINARY_DIR}/version.cpp")
add_dependencies(keelson keelson_version)
target_link_libraries(keelson PRIVATE keelson_command ${libraries})
target_include_directories(keelson PRIVATE "${PROJECT_SOURCE_DIR}")
set_target_properties(keelson PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
keelson_use_precompiled(keelson standard)

keelson_tests(cli RUNS_KEELSON USES testing)
