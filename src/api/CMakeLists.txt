find_path(KEELSON_PROTOZERO protozero/pbf_reader.hpp REQUIRED)

keelson_module(api USES value)
target_include_directories(keelson_api SYSTEM PRIVATE ${KEELSON_PROTOZERO})
keelson_tests(api USES api testing)
