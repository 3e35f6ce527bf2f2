pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)
shardpack_library(base
  SOURCES cores.cc hash.cc parallel.cc status.cc text.cc units.cc
  LINK absl::status absl::statusor absl::str_format absl::strings PkgConfig::xxhash Threads::Threads)
