shardpack_library(source
  SOURCES catalog.cc image_folder.cc listing.cc sample_maker.cc sample_stream.cc source.cc
  LINK shardpack_image shardpack_tar)
