shardpack_library(fetch SOURCES buffer_pool.cc fetcher.cc stream_tuner.cc LINK shardpack_dataset)
