shardpack_library(setup
  SOURCES checked_recipe.cc launcher.cc open_options.cc position.cc sampling.cc setup.cc subset.cc
  LINK shardpack_augment shardpack_dataset shardpack_plan shardpack_seek)
