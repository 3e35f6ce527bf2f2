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
  # GCC 12 reports overlaps that cannot happen in std::string.
  $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)
if(SHARDPACK_SANITIZE)
  target_compile_options(shardpack_settings INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-fsanitize=${SHARDPACK_SANITIZE} -fno-sanitize-recover=all -g1>)
  target_link_options(shardpack_settings INTERFACE -fsanitize=${SHARDPACK_SANITIZE})
endif()

# shardpack_library(NAME [SOURCES ...] [LINK ...]) makes the private static library shardpack_NAME.
# Without SOURCES, it holds every .cc file in the calling folder and below it.
function(shardpack_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB_RECURSE ARG_SOURCES CONFIGURE_DEPENDS *.cc)
  endif()
  add_library(shardpack_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(shardpack_${name} PUBLIC shardpack_settings ${ARG_LINK})
endfunction()

# shardpack_give_version(SOURCE...) defines SHARDPACK_VERSION in these files alone, so that a release recompiles no others.
function(shardpack_give_version)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_DEFINITIONS SHARDPACK_VERSION="${PROJECT_VERSION}")
endfunction()

# Option structs may grow, so each minor release has its own binary interface.
set(shardpack_abi ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
