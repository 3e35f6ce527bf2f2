# Apart, so that the Python module links the same objects.
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(shardpack_api OBJECT ${sources})
shardpack_compile_by_folder(shardpack_api)
target_link_libraries(shardpack_api PUBLIC shardpack_cpu shardpack_cuda shardpack_pipeline shardpack_setup)

add_library(shardread SHARED)
add_library(shardread::shardread ALIAS shardread)
target_link_libraries(shardread PRIVATE shardpack_api)
configure_file(${PROJECT_SOURCE_DIR}/cmake/version.h.in ${PROJECT_BINARY_DIR}/include/shardread/version.h @ONLY)
target_include_directories(shardread INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/reader/include> $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
target_compile_features(shardread INTERFACE cxx_std_17)
# Nothing but the API is exported, so our Abseil and CUDA runtime cannot clash with the trainer's.
target_link_options(shardread PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(shardread PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${shardpack_abi}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  INSTALL_RPATH_USE_LINK_PATH ON)
