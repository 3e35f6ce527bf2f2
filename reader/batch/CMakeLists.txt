shardpack_library(batch
  SOURCES convert.cc device_buffers.cc device_pool.cc erase.cc host_pool.cc pages.cc
  LINK shardpack_base PkgConfig::hwy)
