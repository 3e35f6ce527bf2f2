add_executable(plan_bench plan_bench.cc)
target_link_libraries(plan_bench PRIVATE shardpack_packer shardpack_setup)

add_executable(host_cost host_cost.cc)
target_link_libraries(host_cost PRIVATE shardpack_api)

# It replaces functions of libc that the sanitizers replace too.
if(NOT SHARDPACK_SANITIZE)
  add_executable(serial_time serial_time.cc)
  target_link_libraries(serial_time PRIVATE shardpack_settings shardread ${CMAKE_DL_LIBS})
  set_target_properties(serial_time PROPERTIES ENABLE_EXPORTS ON)
endif()
