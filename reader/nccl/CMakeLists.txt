if(NOT SHARDPACK_HAVE_CUDA)
  return()
endif()
list(APPEND CMAKE_MODULE_PATH ${CMAKE_CURRENT_SOURCE_DIR})
# 2.14 brought non-blocking communicators.
find_package(NCCL 2.14 MODULE)
if(NOT NCCL_FOUND)
  return()
endif()

# Apart, so that tests can link these objects to stand-ins for NCCL and CUDA.
add_library(shardpack_nccl OBJECT gatherer.cc nccl.cc)
target_include_directories(shardpack_nccl SYSTEM PUBLIC ${NCCL_INCLUDE_DIR} ${CUDAToolkit_INCLUDE_DIRS})
target_link_libraries(shardpack_nccl PUBLIC shardpack_base)

add_library(shardread_nccl SHARED)
add_library(shardread::nccl ALIAS shardread_nccl)
target_link_libraries(shardread_nccl PUBLIC shardread PRIVATE shardpack_nccl shardpack_cuda ${NCCL_LIBRARY})
set(exports ${PROJECT_SOURCE_DIR}/reader/api/exports.map)
target_link_options(shardread_nccl PRIVATE LINKER:--version-script=${exports})
set_target_properties(shardread_nccl PROPERTIES
  EXPORT_NAME nccl
  VERSION ${PROJECT_VERSION}
  SOVERSION ${shardpack_abi}
  LINK_DEPENDS ${exports}
  INSTALL_RPATH $ORIGIN
  INSTALL_RPATH_USE_LINK_PATH ON)
