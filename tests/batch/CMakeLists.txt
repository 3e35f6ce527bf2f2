add_library(batch_samples STATIC batch_samples.cc)
target_link_libraries(batch_samples PUBLIC shardpack_batch)

shardpack_test(batch
  SOURCES convert_test.cc device_pool_test.cc fake_device.cc host_pool_test.cc missing_gpu_test.cc
  LINK batch_samples shardpack_cuda)

if(SHARDPACK_HAVE_CUDA)
  shardpack_test(gpu
    SOURCES gpu_pool_test.cc slow_kernel.cu ../reader/gpu_reader_test.cc
    LINK batch_samples shardpack_cuda test_datasets)
  set_target_properties(gpu_test PROPERTIES CUDA_STANDARD 17)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tools/gpu ${PROJECT_BINARY_DIR}/tools/gpu)
endif()
