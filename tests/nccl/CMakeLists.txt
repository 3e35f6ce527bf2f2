set(reader ${PROJECT_SOURCE_DIR}/reader)

shardpack_test(straggler
  SOURCES straggler_test.cc ${reader}/api/collectives.cc ${reader}/api/diagnosis.cc
  LINK shardpack_setup)

if(TARGET shardread_nccl)
  shardpack_test(nccl_wait
    SOURCES wait_test.cc fake_nccl.cc ${reader}/cuda/cuda_context.cc ${reader}/cuda/cuda_status.cc
    LINK shardpack_nccl)

  shardpack_test(nccl SOURCES real_nccl_test.cc LINK shardread::nccl shardpack_cuda ${NCCL_LIBRARY})
  target_include_directories(nccl_test SYSTEM PRIVATE ${NCCL_INCLUDE_DIR})
endif()
