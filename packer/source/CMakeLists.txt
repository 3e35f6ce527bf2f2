pkg_check_modules(matio REQUIRED IMPORTED_TARGET matio)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
shardpack_library(source
  SOURCES catalog.cc contents.cc listing.cc names.cc sample_maker.cc sample_stream.cc shrinker.cc source.cc
          files/archive_scan.cc files/archive_walk.cc files/folder_scan.cc files/inventory.cc files/roots.cc
          files/spill.cc files/unwrap.cc
          layout/companions.cc layout/folder_samples.cc layout/layout.cc layout/places.cc
          layout/shard_samples.cc layout/tree.cc
          labels/class_file.cc labels/class_numbers.cc labels/columns.cc labels/devkit.cc
          labels/json_records.cc labels/label_table.cc labels/labelling.cc labels/matching.cc labels/records.cc
          labels/spelling.cc
  LINK shardpack_dataset shardpack_seek shardpack_tar PkgConfig::matio PkgConfig::utf8proc)
