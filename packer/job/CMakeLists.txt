shardpack_library(packer LINK shardpack_input shardpack_shard absl::cleanup)
target_compile_definitions(shardpack_packer PRIVATE SHARDPACK_VERSION="${PROJECT_VERSION}")
