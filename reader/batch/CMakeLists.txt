shardpack_library(batch LINK shardpack_base PkgConfig::hwy)
