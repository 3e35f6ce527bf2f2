find_package(LibArchive REQUIRED)
shardpack_library(packer
  SOURCES catalog.cc destination.cc frame_stream.cc image_folder.cc listing.cc output_files.cc pack.cc
          sample_maker.cc sample_stream.cc shard_writer.cc tar_writer.cc
  LINK shardpack_format shardpack_image absl::cleanup LibArchive::LibArchive)
