# Not through pkg-config: conda's matio.pc asks for an hdf5.pc that is not there.
find_path(matio_INCLUDE_DIR matio.h)
find_library(matio_LIBRARY matio)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(matio DEFAULT_MSG matio_LIBRARY matio_INCLUDE_DIR)
shardpack_require(matio DEBIAN libmatio-dev CONDA libmatio)
pkg_check_modules(utf8proc IMPORTED_TARGET libutf8proc)
shardpack_require(utf8proc DEBIAN libutf8proc-dev CONDA libutf8proc)
shardpack_library(source
  SOURCES catalog.cc contents.cc listed_split.cc listing.cc names.cc sample_maker.cc sample_stream.cc shrinker.cc
          source.cc
          files/archive_scan.cc files/archive_walk.cc files/folder_scan.cc files/inventory.cc files/roots.cc
          files/spill.cc files/unwrap.cc
          layout/companions.cc layout/folder_samples.cc layout/layout.cc layout/places.cc
          layout/shard_samples.cc layout/tree.cc
          labels/class_file.cc labels/class_numbers.cc labels/columns.cc labels/devkit.cc
          labels/json_records.cc labels/label_table.cc labels/labelling.cc labels/matching.cc labels/records.cc
          labels/spelling.cc
  LINK shardpack_dataset shardpack_codec shardpack_tar ${matio_LIBRARY} PkgConfig::utf8proc)
target_include_directories(shardpack_source SYSTEM PRIVATE ${matio_INCLUDE_DIR})
