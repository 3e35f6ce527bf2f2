# A wheel's build asks for the stable ABI through SKBUILD_SABI_COMPONENT.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind 3 CONFIG QUIET HINTS ${nanobind_hint})
if(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python module needs nanobind 3: ${Python_EXECUTABLE} -m pip install nanobind")
endif()

set(package ${PROJECT_BINARY_DIR}/python/shardpack)
set(exports ${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map)
file(GLOB sources CONFIGURE_DEPENDS native/*.cc)
nanobind_add_module(shardpack_python ${sources} STABLE_ABI NB_SUPPRESS_WARNINGS NOSTRIP NB_DOMAIN shardpack)
shardpack_compile_by_folder(shardpack_python)
shardpack_give_version(native/packing.cc)
target_link_libraries(shardpack_python PRIVATE shardpack_api shardpack_packer)
# One symbol is exported, so nothing of ours can clash with torch's or Pillow's libraries.
target_link_options(shardpack_python PRIVATE LINKER:--version-script=${exports})
set_target_properties(shardpack_python PROPERTIES
  OUTPUT_NAME _native
  LIBRARY_OUTPUT_DIRECTORY ${package}
  LINK_DEPENDS ${exports}
  INSTALL_RPATH_USE_LINK_PATH ON)

# Links make BUILD/python importable, and let it follow edits without a build.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/shardpack
  shardpack/*.py shardpack/*.pyi shardpack/py.typed)
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/shardpack/${file} ${package}/${file} SYMBOLIC)
endforeach()
file(CREATE_LINK ../../bin ${package}/bin SYMBOLIC)

if(NOT SHARDPACK_INSTALL)
  return()
elseif(SKBUILD)
  set(destination shardpack)
  install(TARGETS shardpack RUNTIME DESTINATION shardpack/bin COMPONENT python)
  # Outside the package, the command starts without importing it and NumPy.
  install(FILES shardpack/__main__.py DESTINATION . RENAME _shardpack_command.py COMPONENT python)
else()
  set(destination python/shardpack)
  install(FILES ${package}/bin DESTINATION ${destination} COMPONENT python)
endif()
install(TARGETS shardpack_python LIBRARY DESTINATION ${destination} COMPONENT python)
install(DIRECTORY shardpack/ DESTINATION ${destination} COMPONENT python PATTERN __pycache__ EXCLUDE)
