shardpack_library(dataset
  SOURCES field_choice.cc local_cache.cc sample_reads.cc stored_dataset.cc stored_indexes.cc stored_seek_points.cc
  LINK shardpack_format shardpack_storage)
