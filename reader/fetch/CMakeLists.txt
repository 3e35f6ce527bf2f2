shardpack_library(fetch LINK shardpack_dataset)
