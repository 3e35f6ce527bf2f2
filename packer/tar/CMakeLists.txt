find_package(LibArchive REQUIRED)
shardpack_library(tar SOURCES archive_reader.cc tar_writer.cc webdataset.cc LINK shardpack_format LibArchive::LibArchive)
