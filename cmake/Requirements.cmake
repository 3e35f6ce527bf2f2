# Collects the libraries that are missing, so that one message names them all and says how to get them.

# shardpack_require(NAME DEBIAN package... CONDA package...) follows a search that sets NAME_FOUND.
function(shardpack_require name)
  cmake_parse_arguments(ARG "" "" "DEBIAN;CONDA" ${ARGN})
  set_property(GLOBAL APPEND PROPERTY shardpack_conda ${ARG_CONDA})
  if(NOT ${name}_FOUND)
    set_property(GLOBAL APPEND PROPERTY shardpack_missing ${name})
    set_property(GLOBAL APPEND PROPERTY shardpack_debian ${ARG_DEBIAN})
  endif()
endfunction()

function(shardpack_report_missing)
  foreach(list missing debian conda)
    get_property(${list} GLOBAL PROPERTY shardpack_${list})
    list(JOIN ${list} " " ${list})
  endforeach()
  if(missing)
    # Conda's libraries need its compiler and each other, so that line names them all.
    message(FATAL_ERROR "shardpack needs libraries that are missing or too old: ${missing}\n"
      "On Debian 12, Ubuntu 24.04 or later:\n"
      "  sudo apt-get install ${debian}\n"
      "Without root, in an active conda environment:\n"
      "  conda install -c conda-forge c-compiler cxx-compiler binutils cmake ninja ${conda}\n"
      "Or install a wheel, which carries them: see docs/guides/installing.md.")
  endif()
endfunction()
