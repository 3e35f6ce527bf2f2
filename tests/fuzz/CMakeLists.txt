add_library(fuzz_support STATIC support.cc)
target_link_libraries(fuzz_support PUBLIC shardpack_test_files)

if(SHARDPACK_SANITIZE MATCHES "fuzzer-no-link")
  add_library(fuzz_main OBJECT libfuzzer_main.cc)
  target_link_options(fuzz_main PUBLIC -fsanitize=fuzzer)
  # With every check, clang takes many minutes over each of these. Their reads and writes are still checked.
  set_property(SOURCE ${PROJECT_SOURCE_DIR}/common/codec/seek_points/pixel_kernels.cc
                      ${PROJECT_SOURCE_DIR}/reader/cpu/kernels.cc
               TARGET_DIRECTORY shardpack_codec shardpack_cpu
               APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=undefined -fno-sanitize-address-use-after-scope
                                               -fsanitize-address-outline-instrumentation)
else()
  add_library(fuzz_main OBJECT quick_main.cc)
endif()
target_link_libraries(fuzz_main PUBLIC fuzz_support)

# shardpack_fuzzer(NAME RUNS LIBRARY...) makes NAME_fuzzer, and a test that gives it RUNS seeded inputs.
function(shardpack_fuzzer name runs)
  add_executable(${name}_fuzzer ${name}_fuzzer.cc)
  target_link_libraries(${name}_fuzzer PRIVATE fuzz_main ${ARGN})
  if(NOT SHARDPACK_SANITIZE MATCHES "fuzzer-no-link")
    add_test(NAME "fuzz: ${name}" COMMAND ${name}_fuzzer ${runs})
    set_tests_properties("fuzz: ${name}" PROPERTIES TIMEOUT ${test_seconds})
  endif()
endfunction()

shardpack_fuzzer(boxes 2000 shardpack_input)
shardpack_fuzzer(columns 4000 shardpack_input)
shardpack_fuzzer(image 3000 shardpack_test_pictures)
shardpack_fuzzer(index 500 shardpack_dataset)
shardpack_fuzzer(labels 1000 shardpack_input)
shardpack_fuzzer(manifest 2000 shardpack_format)
shardpack_fuzzer(npy 4000 shardpack_format shardpack_batch)
shardpack_fuzzer(outputs 200 shardpack_test_pictures shardpack_packer shardread)
shardpack_fuzzer(pattern 3000 shardpack_input)
shardpack_fuzzer(recipe 3000 shardpack_cpu)
shardpack_fuzzer(remote 2000 shardpack_storage)
shardpack_fuzzer(seek 500 shardpack_test_pictures shardpack_gpu)
shardpack_fuzzer(state 6000 shardpack_setup)
shardpack_fuzzer(tar 500 shardpack_test_pictures shardpack_packer)
