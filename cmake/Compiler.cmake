include("${CMAKE_CURRENT_LIST_DIR}/CompilerCheck.cmake")

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Option structs are filled with designated initialisers that leave most fields out.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers
                    -ffunction-sections -fdata-sections)
add_link_options(LINKER:--gc-sections LINKER:--as-needed)
if(KEELSON_WARNINGS_AS_ERRORS)
  add_compile_options(-Werror)
endif()

find_program(KEELSON_CCACHE ccache)
if(KEELSON_CCACHE AND PROJECT_IS_TOP_LEVEL)
  # Relative paths let one cache serve every checkout.
  set(CMAKE_CXX_COMPILER_LAUNCHER
      env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}" CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime "${KEELSON_CCACHE}")
endif()

# libstdc++ 12's own stable_sort calls a function that it deprecates, and clang reports it.
if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_compile_options(-Wno-deprecated-declarations)
endif()
