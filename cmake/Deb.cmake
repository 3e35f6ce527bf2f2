# `cpack` in the build folder makes shardpack's .deb, and a second for NCCL if that was found.
set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The shardpack authors")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/DebFiles.cmake)
set(CPACK_SHARDPACK_LIBDIR ${CMAKE_INSTALL_LIBDIR})

set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE xz)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# This also has ldconfig run after installing.
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)

# The Python package is pip's to install.
set(CPACK_COMPONENTS_ALL Unspecified)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_NAME shardpack)
set(CPACK_DEBIAN_UNSPECIFIED_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_UNSPECIFIED_DESCRIPTION
  "The shardpack command, and libshardread with its C++ headers and its files for\nCMake and pkg-config.")

if(TARGET shardread_nccl)
  list(APPEND CPACK_COMPONENTS_ALL nccl)
  set(CPACK_DEBIAN_NCCL_PACKAGE_DEPENDS "shardpack (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_NCCL_DESCRIPTION "The part of libshardread that uses NCCL. It needs libnccl.so.2.")
  cmake_path(GET NCCL_LIBRARY PARENT_PATH nccl_folder)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${PROJECT_BINARY_DIR}/reader/api ${nccl_folder})
endif()

include(CPack)
