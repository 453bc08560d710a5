# Runs at install time. It copies the binaries into the package, with every library that they need beyond those of C
# and C++. The libraries are renamed, as a process holds only one library of a name: an SQLite of ours must not stand in
# for Python's, nor PyTorch's cpuinfo for ours.
cmake_policy(VERSION 3.25)
set(package "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}/hone")

file(GET_RUNTIME_DEPENDENCIES LIBRARIES ${LIBRARY} ${PROVIDER} EXECUTABLES ${PROGRAM} RESOLVED_DEPENDENCIES_VAR libraries
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|m|dl|rt|pthread|gcc_s|stdc\\+\\+)\\.so")
list(APPEND libraries ${LIBRARY})

set(renames "")
foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  list(APPEND renames --replace-needed ${name} hone-${name})
endforeach()

function(patch)
  execute_process(COMMAND ${PATCHELF} ${ARGN} COMMAND_ERROR_IS_FATAL ANY)
endfunction()

function(bundle from to search_path)
  file(REAL_PATH ${from} from)
  configure_file(${from} ${package}/${to} COPYONLY FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                 GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  patch(${renames} ${package}/${to})
  patch(--set-rpath ${search_path} ${package}/${to})
endfunction()

# A library's licence asks to travel with it. Debian keeps it in a known place.
function(bundle_licence library)
  file(REAL_PATH ${library} real)
  cmake_path(GET real FILENAME name)
  execute_process(COMMAND dpkg-query --search */${name} OUTPUT_VARIABLE owner ERROR_QUIET)
  string(REGEX MATCH "^[^:]+" owner "${owner}")
  if(owner AND EXISTS /usr/share/doc/${owner}/copyright)
    configure_file(/usr/share/doc/${owner}/copyright ${package}/lib/licences/${owner}.txt COPYONLY)
  endif()
endfunction()

# These are compiled in from their headers.
foreach(owner libcli11-dev libeigen3-dev nlohmann-json3-dev)
  if(EXISTS /usr/share/doc/${owner}/copyright)
    configure_file(/usr/share/doc/${owner}/copyright ${package}/lib/licences/${owner}.txt COPYONLY)
  endif()
endforeach()
# libcsv's copyright file only points to its licence.
if(EXISTS /usr/share/common-licenses/LGPL-2.1)
  configure_file(/usr/share/common-licenses/LGPL-2.1 ${package}/lib/licences/LGPL-2.1.txt COPYONLY)
endif()

foreach(library IN LISTS libraries)
  cmake_path(GET library FILENAME name)
  bundle(${library} lib/hone-${name} $ORIGIN)
  patch(--set-soname hone-${name} ${package}/lib/hone-${name})
  if(NOT library STREQUAL LIBRARY)
    bundle_licence(${library})
  endif()
endforeach()
cmake_path(GET MODULE FILENAME name)
bundle(${MODULE} ${name} $ORIGIN/lib)
bundle(${WORKER} lib/hone-worker $ORIGIN)
bundle(${PROGRAM} bin/hone $ORIGIN/../lib)
if(PROVIDER)
  bundle(${PROVIDER} lib/libhone_onnxruntime.so $ORIGIN)
endif()
