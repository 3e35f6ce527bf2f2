shardpack_library(pipeline
  SOURCES batch_store.cc dealer.cc pipeline.cc row_filler.cc row_writer.cc
  LINK shardpack_decode shardpack_fetch shardpack_setup)
