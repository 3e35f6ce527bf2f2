find_package(LibArchive)
shardpack_require(LibArchive DEBIAN libarchive-dev CONDA libarchive)
shardpack_library(tar LINK shardpack_format LibArchive::LibArchive)
