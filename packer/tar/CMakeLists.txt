find_package(LibArchive)
shardpack_require(LibArchive DEBIAN libarchive-dev CONDA libarchive)
shardpack_library(tar SOURCES archive_reader.cc tar_writer.cc webdataset.cc LINK shardpack_format LibArchive::LibArchive)
