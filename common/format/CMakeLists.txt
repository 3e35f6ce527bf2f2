find_package(nlohmann_json 3.9 REQUIRED)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
shardpack_library(format
  SOURCES fields.cc flat_json.cc frames.cc index.cc index_builder.cc json_fields.cc manifest.cc state.cc
          sample_metadata.cc seek_table.cc timm_info.cc
  LINK shardpack_base nlohmann_json::nlohmann_json PkgConfig::zstd)
