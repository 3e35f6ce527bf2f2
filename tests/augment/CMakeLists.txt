shardpack_test(augment SOURCES canvas_test.cc random_steps.cc sequence_test.cc LINK shardpack_cpu)

# For tests/python/test_augment*.py.
add_executable(augment_probe ../programs/augment_probe.cc)
target_link_libraries(augment_probe PRIVATE shardpack_cpu)
target_compile_options(augment_probe PRIVATE -O0)
