shardpack_library(decode SOURCES geometry.cc transformer.cc LINK shardpack_batch shardpack_seek)
