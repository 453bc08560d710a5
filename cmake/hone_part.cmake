# hone_part(NAME DIRECTORY [LIBRARIES...]): the sources under DIRECTORY as a static library, hone_NAME.
# Each part names the parts that it may include, so the build shows which way the dependencies point.
function(hone_part name directory)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${directory}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/module/[^/]*$")  # Those are libraries of their own, loaded at run time.
  if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$")
    list(FILTER sources EXCLUDE REGEX "/x86/[^/]*$")
  endif()
  add_library(hone_${name} STATIC ${sources})
  target_link_libraries(hone_${name} PUBLIC hone_settings ${ARGN})
endfunction()
