shardpack_library(plan LINK shardpack_base)
