shardpack_library(pipeline
  SOURCES dealer.cc pipeline.cc row_filler.cc
  LINK shardpack_decode shardpack_fetch shardpack_setup)
