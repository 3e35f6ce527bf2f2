cmake_minimum_required(VERSION 3.21)
project(shardpack VERSION 1.0.0 LANGUAGES C CXX
        DESCRIPTION "Packs image folders into shards and streams them into trainers")

option(SHARDPACK_CUDA "Build GPU upload when a CUDA toolkit is found" ON)
option(SHARDPACK_PYTHON "Build the Python package (needs nanobind)" OFF)
option(SHARDPACK_TESTS "Build the tests (needs Catch2)" OFF)
set(SHARDPACK_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/Targets.cmake)
include(cmake/Requirements.cmake)
include(cmake/Dependencies.cmake)

add_subdirectory(common)
add_subdirectory(packer)
add_subdirectory(reader)
add_subdirectory(tools/cli)
shardpack_report_missing()
if(SHARDPACK_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)

if(SHARDPACK_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(tools/bench)
endif()
