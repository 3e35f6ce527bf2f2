shardpack_test(format SOURCES format_test.cc LINK shardpack_format)
