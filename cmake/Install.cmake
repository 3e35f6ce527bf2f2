include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

if(TARGET shardpack)
  file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_target_properties(shardpack PROPERTIES INSTALL_RPATH "$ORIGIN/${bin_to_lib}" INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS shardpack)
endif()
install(TARGETS shardread EXPORT shardread-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY reader/include/shardread ${PROJECT_BINARY_DIR}/include/shardread TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/shardpack)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/shardread)
install(EXPORT shardread-targets NAMESPACE shardread:: DESTINATION ${package_dir})
if(TARGET shardread_nccl)
  install(TARGETS shardread_nccl EXPORT shardread-nccl-targets COMPONENT nccl)
  install(EXPORT shardread-nccl-targets NAMESPACE shardread:: DESTINATION ${package_dir} COMPONENT nccl)
endif()
configure_package_config_file(cmake/shardread-config.cmake.in shardread-config.cmake
  INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(shardread-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/shardread-config.cmake ${PROJECT_BINARY_DIR}/shardread-config-version.cmake
  DESTINATION ${package_dir})

# Relative to the file itself, since the prefix may be chosen when installing.
file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/shardread.pc.in shardread.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/shardread.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
