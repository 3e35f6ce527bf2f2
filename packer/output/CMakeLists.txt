shardpack_library(output LINK shardpack_tar)
