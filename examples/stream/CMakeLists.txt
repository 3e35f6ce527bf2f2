cmake_minimum_required(VERSION 3.16)
project(stream CXX)

find_package(shardread REQUIRED)
add_executable(stream stream.cc)
target_link_libraries(stream PRIVATE shardread::shardread)
