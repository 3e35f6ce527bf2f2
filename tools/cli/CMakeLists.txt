find_package(CLI11 REQUIRED)
pkg_check_modules(stb REQUIRED stb)
add_executable(shardpack
  index.cc merge.cc
  census.cc confined_folder.cc contact_sheet.cc extract.cc preview.cc splits.cc
  bench.cc build.cc command.cc command_line.cc dataset_arguments.cc ls.cc main.cc plan.cc progress_bar.cc
  read.cc reader_arguments.cc source_arguments.cc verify.cc)
target_link_libraries(shardpack PRIVATE shardread shardpack_packer shardpack_setup CLI11::CLI11)
# Its font is a header, so the library is not linked.
target_include_directories(shardpack SYSTEM PRIVATE ${stb_INCLUDE_DIRS})
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(shardpack PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
  INSTALL_RPATH "$ORIGIN/${bin_to_lib}"
  INSTALL_RPATH_USE_LINK_PATH ON)
