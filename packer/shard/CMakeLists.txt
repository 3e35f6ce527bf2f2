shardpack_library(shard LINK shardpack_output)
