# Settings that all of our own targets share.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)

add_library(shardpack_settings INTERFACE)
target_include_directories(shardpack_settings INTERFACE
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/reader/include)
# Fused multiply-adds would make crops and resize weights depend on the processor.
target_compile_options(shardpack_settings INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off>
  # GCC 12 reports overlaps that cannot happen in std::string, and takes the files of one unit for headers.
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict -Wno-subobject-linkage>)
# The kernels keep vectors in classes and arrays, which SVE's have no size for. Its processors all have NEON.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  target_compile_definitions(shardpack_settings INTERFACE
    "HWY_DISABLED_TARGETS=(HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")
endif()
if(SHARDPACK_SANITIZE)
  target_compile_options(shardpack_settings INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${SHARDPACK_SANITIZE} -fno-sanitize-recover=all -g1>)
  target_link_options(shardpack_settings INTERFACE -fsanitize=${SHARDPACK_SANITIZE})
endif()

# Most of a small file's compile time goes into the standard library's and Abseil's templates, so each folder
# is compiled as one unit. A private name must therefore be unique in its folder.
# Highway includes a file of kernels once for each vector unit, so those are compiled alone.
function(shardpack_compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    file(STRINGS ${source} kernels REGEX "foreach_target")
    if(NOT kernels)
      set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${group})
    endif()
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()

# shardpack_library(NAME [SOURCES ...] [LINK ...]) makes the private static library shardpack_NAME.
# Without SOURCES, it holds every .cc file in the calling folder and below it.
function(shardpack_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
  add_library(shardpack_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(shardpack_${name} PUBLIC shardpack_settings ${ARG_LINK})
  shardpack_compile_by_folder(shardpack_${name})
endfunction()

# shardpack_give_version(SOURCE...) defines SHARDPACK_VERSION in these files alone, so that a release recompiles no others.
function(shardpack_give_version)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_DEFINITIONS SHARDPACK_VERSION="${PROJECT_VERSION}")
endfunction()

# Option structs may grow, so each minor release has its own binary interface.
set(shardpack_abi ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
