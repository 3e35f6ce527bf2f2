shardpack_test(plan SOURCES plan_test.cc LINK shardpack_plan)
