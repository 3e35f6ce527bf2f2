add_subdirectory(batch)
add_subdirectory(cuda)
add_subdirectory(fetch)
add_subdirectory(plan)
