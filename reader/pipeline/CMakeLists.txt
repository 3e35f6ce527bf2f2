shardpack_library(pipeline LINK shardpack_fill)
