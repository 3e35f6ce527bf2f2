find_package(LibArchive REQUIRED)
shardpack_library(tar SOURCES tar_writer.cc LINK shardpack_format LibArchive::LibArchive)
