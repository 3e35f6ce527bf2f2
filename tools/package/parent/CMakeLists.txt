# A C++17 project that fetches the reader, given REPOSITORY and COMMIT. It is copied beside examples/stream/stream.cc.
cmake_minimum_required(VERSION 3.21)
project(parent LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)

include(FetchContent)
FetchContent_Declare(shardpack GIT_REPOSITORY ${REPOSITORY} GIT_TAG ${COMMIT})
FetchContent_MakeAvailable(shardpack)

add_executable(stream stream.cc)
target_link_libraries(stream PRIVATE shardread::shardread)
install(TARGETS stream)
