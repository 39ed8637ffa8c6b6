find_library(KEELSON_EV ev REQUIRED)

keelson_module(async USES base LIBRARIES ${KEELSON_EV} Threads::Threads)
keelson_tests(async USES async)
