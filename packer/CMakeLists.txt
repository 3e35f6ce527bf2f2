add_subdirectory(source)
add_subdirectory(tar)
shardpack_library(packer
  SOURCES destination.cc frame_stream.cc framing.cc output_files.cc pack.cc shard_writer.cc
  LINK shardpack_source absl::cleanup)
