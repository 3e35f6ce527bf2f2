# 7.75 brought SigV4.
find_package(CURL 7.75)
shardpack_require(CURL DEBIAN libcurl4-openssl-dev CONDA libcurl)
shardpack_library(storage LINK shardpack_base shardpack_format absl::time CURL::libcurl)
shardpack_give_version(http/http_client.cc)
