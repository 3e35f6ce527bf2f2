shardpack_library(storage
  SOURCES device_queue.cc file_lock.cc file_storage.cc retry.cc storage.cc
  LINK shardpack_base)
