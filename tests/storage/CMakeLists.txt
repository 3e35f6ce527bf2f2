shardpack_test(storage SOURCES conformance_test.cc http_test.cc location_test.cc loopback_server.cc
  LINK shardpack_storage)
