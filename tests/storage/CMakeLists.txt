add_library(test_server STATIC loopback_server.cc)
target_link_libraries(test_server PUBLIC shardpack_storage test_main)

shardpack_test(storage SOURCES conformance_test.cc http_test.cc location_test.cc LINK test_server)
