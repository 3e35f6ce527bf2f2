find_package(nlohmann_json 3.9)
shardpack_require(nlohmann_json DEBIAN nlohmann-json3-dev CONDA nlohmann_json)
pkg_check_modules(zstd IMPORTED_TARGET libzstd)
shardpack_require(zstd DEBIAN libzstd-dev CONDA zstd)
shardpack_library(format
  SOURCES fields.cc flat_json.cc frames.cc index.cc index_builder.cc json_fields.cc limits.cc manifest.cc
          state.cc sample_metadata.cc seek_table.cc timm_info.cc
  LINK shardpack_base nlohmann_json::nlohmann_json PkgConfig::zstd)
