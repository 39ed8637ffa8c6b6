# SOURCE must compile as it is. With REJECTED defined it must fail, with a message that matches the
# regular expression in its first line.
file(STRINGS "${SOURCE}" expected LIMIT_COUNT 1 REGEX "^// Error: ")
string(REPLACE "// Error: " "" expected "${expected}")
if(NOT expected)
  message(FATAL_ERROR "${SOURCE} must begin with `// Error: REGEX`")
endif()

execute_process(COMMAND ${COMPILER} -fsyntax-only "${SOURCE}" COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${COMPILER} -fsyntax-only -DREJECTED "${SOURCE}"
                RESULT_VARIABLE status ERROR_VARIABLE errors)
if(status EQUAL 0 OR NOT errors MATCHES "${expected}")
  message(FATAL_ERROR "With REJECTED, ${SOURCE} must fail with \"${expected}\". It gave:\n${errors}")
endif()
