shardpack_library(setup
  SOURCES launcher.cc open_options.cc position.cc sampling.cc setup.cc subset.cc
  LINK shardpack_dataset shardpack_plan shardpack_seek)
