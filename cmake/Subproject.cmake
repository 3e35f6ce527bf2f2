# For a build inside another project. The flags set here reach only our own folders.

# project() gives our version to a parent that has none, and CPack would then use it.
if(NOT DEFINED ${CMAKE_PROJECT_NAME}_VERSION OR ${CMAKE_PROJECT_NAME}_VERSION STREQUAL "")
  foreach(part "" _MAJOR _MINOR _PATCH _TWEAK)
    unset(CMAKE_PROJECT_VERSION${part} CACHE)
  endforeach()
endif()

# Without a build type nothing is optimised, and the reader would starve its trainer.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  string(PREPEND CMAKE_CXX_FLAGS "${CMAKE_CXX_FLAGS_RELEASE} ")
endif()

# Fast math would change crops and pixels, and remove the checks for NaN.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
get_directory_property(inherited COMPILE_OPTIONS)
if("${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${build_type}} ${CMAKE_CXX_FLAGS_RELEASE} ${inherited}" MATCHES "-ffast-math|-Ofast")
  add_compile_options($<$<COMPILE_LANGUAGE:CXX>:-fno-fast-math>)
endif()
