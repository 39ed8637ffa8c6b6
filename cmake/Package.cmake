# keelson::keelson and keelson::testing, for FetchContent and for find_package() after an install.
# The modules behind them are exported as keelson::detail_*, which may change.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

add_library(keelson_library INTERFACE)
# Makes an error of dropping a Result, a Task or the copy that with() gives.
target_compile_options(keelson_library INTERFACE -Werror=unused-result)

file(GLOB lists RELATIVE "${PROJECT_SOURCE_DIR}/src" "${PROJECT_SOURCE_DIR}/src/*/CMakeLists.txt")
list(TRANSFORM lists REPLACE "/.*" "" OUTPUT_VARIABLE modules)
list(REMOVE_ITEM modules testing)
foreach(module IN LISTS modules)
  set_target_properties(keelson_${module} PROPERTIES EXPORT_NAME detail_${module})
endforeach()
list(TRANSFORM modules PREPEND keelson_)
target_link_libraries(keelson_library INTERFACE ${modules})

set_target_properties(keelson_library PROPERTIES EXPORT_NAME keelson)
set_target_properties(keelson_testing PROPERTIES EXPORT_NAME testing)
add_library(keelson::keelson ALIAS keelson_library)
add_library(keelson::testing ALIAS keelson_testing)

if(NOT KEELSON_INSTALL)
  return()
endif()

add_custom_target(keelson_archives)
add_dependencies(keelson_archives keelson_testing ${modules})

# The installed package finds its dependencies with the very lines that the modules do.
set(dependencies)
foreach(list IN LISTS lists)
  file(STRINGS "src/${list}" lines REGEX "^(find_package|pkg_check_modules)\\(.*\\)$")
  list(APPEND dependencies ${lines})
endforeach()
list(REMOVE_DUPLICATES dependencies)
list(JOIN dependencies "\n" dependencies)

set(folder "${CMAKE_INSTALL_LIBDIR}/cmake/keelson")
configure_package_config_file(cmake/keelsonConfig.cmake.in keelsonConfig.cmake
                              INSTALL_DESTINATION "${folder}" NO_SET_AND_CHECK_MACRO)
# Public headers keep working in later releases, so any newer one will do.
write_basic_package_version_file(keelsonConfigVersion.cmake COMPATIBILITY AnyNewerVersion)

install(TARGETS keelson_library keelson_testing ${modules} EXPORT keelsonTargets
        ARCHIVE COMPONENT library INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/keelson TYPE INCLUDE COMPONENT library)
install(EXPORT keelsonTargets NAMESPACE keelson:: DESTINATION "${folder}" COMPONENT library)
install(FILES "${PROJECT_BINARY_DIR}/keelsonConfig.cmake"
              "${PROJECT_BINARY_DIR}/keelsonConfigVersion.cmake" cmake/CompilerCheck.cmake
        DESTINATION "${folder}" COMPONENT library)
if(KEELSON_BUILD_PROGRAMS)
  install(TARGETS keelson RUNTIME COMPONENT program)
endif()
