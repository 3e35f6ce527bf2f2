shardpack_test(base SOURCES base_test.cc)
