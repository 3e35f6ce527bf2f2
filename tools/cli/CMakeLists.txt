find_package(CLI11)
shardpack_require(CLI11 DEBIAN libcli11-dev CONDA cli11)
# The Python module takes the same options.
shardpack_library(arguments
  SOURCES command.cc pack_arguments.cc source_arguments.cc
  LINK shardpack_packer shardpack_setup)

add_executable(shardpack
  index.cc merge.cc
  census.cc confined_folder.cc contact_sheet.cc extract.cc preview.cc splits.cc
  bench.cc build.cc command_line.cc dataset_arguments.cc ls.cc main.cc plan.cc progress_bar.cc
  read.cc reader_arguments.cc verify.cc)
shardpack_give_version(command_line.cc)
if(SKBUILD)
  # A wheel has no libshardread.so.
  target_link_libraries(shardpack PRIVATE shardpack_api)
else()
  target_link_libraries(shardpack PRIVATE shardread)
endif()
target_link_libraries(shardpack PRIVATE shardpack_arguments CLI11::CLI11)
set_target_properties(shardpack PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
