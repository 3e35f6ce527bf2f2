shardpack_library(dataset
  SOURCES local_cache.cc sample_reads.cc stored_dataset.cc stored_indexes.cc
  LINK shardpack_format shardpack_storage)
