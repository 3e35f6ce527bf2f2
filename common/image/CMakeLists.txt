shardpack_library(image LINK shardpack_base PkgConfig::hwy)
