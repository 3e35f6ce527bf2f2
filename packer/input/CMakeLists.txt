# Not through pkg-config: conda's matio.pc asks for an hdf5.pc that is not there.
find_path(matio_INCLUDE_DIR matio.h)
find_library(matio_LIBRARY matio)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(matio DEFAULT_MSG matio_LIBRARY matio_INCLUDE_DIR)
shardpack_require(matio DEBIAN libmatio-dev CONDA libmatio)
shardpack_library(input LINK shardpack_dataset shardpack_sample absl::flat_hash_map absl::inlined_vector ${matio_LIBRARY})
target_include_directories(shardpack_input SYSTEM PRIVATE ${matio_INCLUDE_DIR})

# The command carries the script that reads Parquet, so that it needs only some Python with pyarrow.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS table/parquet_rows.py)
file(READ table/parquet_rows.py script)
file(CONFIGURE OUTPUT generated/parquet_script.h @ONLY
  CONTENT "inline constexpr char kParquetScript[] = R\"script(@script@)script\";\n")
target_include_directories(shardpack_input PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
