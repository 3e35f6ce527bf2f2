# 7.75 brought SigV4.
find_package(CURL 7.75)
shardpack_require(CURL DEBIAN libcurl4-openssl-dev CONDA libcurl)
shardpack_library(storage
  SOURCES aws_credentials.cc aws_profile.cc connection_pool.cc device_queue.cc file_lock.cc file_storage.cc
          headers.cc http_client.cc http_storage.cc metadata_guard.cc range_sink.cc retry.cc s3_remote.cc
          shell_command.cc storage.cc url.cc web_remote.cc whole_files.cc
  LINK shardpack_base shardpack_format absl::time CURL::libcurl)
shardpack_give_version(http_client.cc)
