if(SHARDPACK_HAVE_CUDA)
  # The static runtime looks for the driver only when it is first called.
  shardpack_library(cuda
    SOURCES convert_kernel.cu cuda_context.cc cuda_device.cc cuda_status.cc
    LINK shardpack_batch CUDA::cudart_static)
  set_target_properties(shardpack_cuda PROPERTIES CUDA_STANDARD 17)
else()
  shardpack_library(cuda SOURCES no_cuda.cc LINK shardpack_batch)
endif()
