find_package(Catch2 REQUIRED)
include(Catch)

add_library(test_main STATIC support/main.cc support/files.cc)
target_link_libraries(test_main PUBLIC shardpack_base Catch2::Catch2)
target_compile_options(test_main PRIVATE -O0)

# shardpack_test(NAME SOURCES ... [LINK ...]) makes the Catch2 program NAME_test.
function(shardpack_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_link_libraries(${name}_test PRIVATE test_main ${ARG_LINK})
  # Optimising Catch2's macros takes longer than it saves.
  target_compile_options(${name}_test PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  catch_discover_tests(${name}_test TEST_PREFIX "${name}: "
                       PROPERTIES SKIP_REGULAR_EXPRESSION "SKIPPED:" TIMEOUT 300)
endfunction()

add_subdirectory(augment)
add_subdirectory(base)
add_subdirectory(batch)
add_subdirectory(format)
add_subdirectory(fuzz)
add_subdirectory(image)
add_subdirectory(nccl)
add_subdirectory(plan)
add_subdirectory(reader)
add_subdirectory(storage)
