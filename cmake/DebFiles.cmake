# CPack runs this on the files that it is about to pack, to suit them to /usr.
if(NOT CPACK_GENERATOR STREQUAL "DEB")
  return()
endif()

# Without the first, CPack would make a package that depends on nothing.
find_program(shlibdeps dpkg-shlibdeps)
find_program(file_program file)
if(NOT shlibdeps OR NOT file_program)
  message(FATAL_ERROR "A .deb needs dpkg-shlibdeps and file, to find its dependencies: sudo apt-get install dpkg-dev file")
endif()

foreach(component IN LISTS CPACK_COMPONENTS_ALL)
  set(usr ${CPACK_TEMPORARY_DIRECTORY}/${component}/usr)
  file(GLOB binaries ${usr}/bin/* ${usr}/${CPACK_SHARDPACK_LIBDIR}/*.so.${CPACK_PACKAGE_VERSION})
  foreach(binary IN LISTS binaries)
    file(RPATH_REMOVE FILE ${binary})
  endforeach()

  set(package shardpack-${component})
  if(component STREQUAL "Unspecified")
    set(package shardpack)
    file(REMOVE ${usr}/share/doc/shardpack/LICENSE)
    # Programs that link the library need no run path either.
    set(pc ${usr}/${CPACK_SHARDPACK_LIBDIR}/pkgconfig/shardread.pc)
    file(READ ${pc} text)
    string(REGEX REPLACE "^libdir=[^\n]*\nincludedir=[^\n]*"
      "libdir=/usr/${CPACK_SHARDPACK_LIBDIR}\nincludedir=/usr/include" text "${text}")
    string(REGEX REPLACE " -Wl,-rpath,[^ ]*" "" text "${text}")
    file(WRITE ${pc} "${text}")
  endif()
  file(COPY ${CMAKE_CURRENT_LIST_DIR}/copyright DESTINATION ${usr}/share/doc/${package})
  # Whatever the umask of the build.
  execute_process(COMMAND chmod -R u=rwX,go=rX ${usr} COMMAND_ERROR_IS_FATAL ANY)
endforeach()
