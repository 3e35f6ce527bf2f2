# libFuzzer brings the main function. Without it, the target is still compiled, so that it cannot rot.
if(SHARDPACK_SANITIZE MATCHES "fuzzer-no-link")
  add_executable(seek_fuzzer seek_fuzzer.cc)
  target_link_options(seek_fuzzer PRIVATE -fsanitize=fuzzer)
else()
  add_library(seek_fuzzer OBJECT seek_fuzzer.cc)
endif()
target_link_libraries(seek_fuzzer PRIVATE shardpack_seek)
