find_package(Catch2 REQUIRED)
include(Catch)

# Optimising the tests, and Catch2's macros above all, takes longer than it saves.
if(NOT SHARDPACK_SANITIZE MATCHES "fuzzer-no-link")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-O0>)
endif()

# A unit includes its files by their full paths, which in __FILE__ would keep ccache from serving other checkouts.
add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=>)

shardpack_library(test_files SOURCES support/files.cc LINK shardpack_base)
shardpack_library(test_main SOURCES support/main.cc LINK shardpack_test_files Catch2::Catch2)
shardpack_library(test_datasets SOURCES support/datasets.cc LINK shardpack_packer shardpack_test_main)
shardpack_library(test_server SOURCES support/loopback_server.cc LINK shardpack_storage shardpack_test_main)
shardpack_library(test_pictures SOURCES support/pictures.cc LINK shardpack_codec)
target_compile_definitions(shardpack_test_pictures PRIVATE $<TARGET_PROPERTY:shardpack_codec,COMPILE_DEFINITIONS>)

# The limit is only to end a hang. On a busy machine, the exhaustive tests take over five minutes.
set(test_seconds 900)
if(CMAKE_CROSSCOMPILING_EMULATOR)
  set(test_seconds 1800)
endif()

# shardpack_test(NAME [SOURCES ...] [LINK ...]) makes the Catch2 program NAME_test.
# Without SOURCES, it holds every .cc file in the folder NAME.
function(shardpack_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  if(NOT ARG_SOURCES)
    file(GLOB ARG_SOURCES CONFIGURE_DEPENDS ${name}/*.cc)
  endif()
  add_executable(${name}_test ${ARG_SOURCES})
  shardpack_compile_by_folder(${name}_test)
  target_link_libraries(${name}_test PRIVATE shardpack_test_main ${ARG_LINK})
  catch_discover_tests(${name}_test TEST_PREFIX "${name}: "
                       PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT ${test_seconds})
endfunction()

add_subdirectory(common)
add_subdirectory(fuzz)
add_subdirectory(reader)
