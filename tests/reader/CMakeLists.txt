add_library(test_datasets STATIC ../support/datasets.cc)
target_link_libraries(test_datasets PUBLIC shardread shardpack_packer test_main)

shardpack_test(reader
  SOURCES damage_test.cc epoch_test.cc parts_test.cc recipe_test.cc resume_test.cc stopping_test.cc
  LINK shardpack_pipeline test_datasets test_server)
