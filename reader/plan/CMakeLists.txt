shardpack_library(plan SOURCES epoch_order.cc lane.cc schedule.cc LINK shardpack_base)
