# Writes version.cpp into the working directory.
execute_process(
  COMMAND git --no-optional-locks --git-dir=.git describe --always --dirty --abbrev=12 --exclude=*
  WORKING_DIRECTORY "${CMAKE_CURRENT_LIST_DIR}/.."
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
configure_file("${CMAKE_CURRENT_LIST_DIR}/version.cpp.in" version.cpp @ONLY)
