# Each part is compiled as one file, in half the time. -DHONE_UNITY=OFF makes builds after a small change quicker.
# So two files of a part may not use one private name for different things.
set(CMAKE_UNITY_BUILD ${HONE_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
# GCC would spend a tenth of its time on collecting garbage in files of this size.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=500000>)
# The tests link the stand-ins of absent.cc in place of these.
file(GLOB compiled_alone CONFIGURE_DEPENDS src/backends/cuda/*/*_engine.cc src/backends/cuda/cuda_device.cc)
set_source_files_properties(${compiled_alone} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# hone_vector_sources(TARGET OPTIONS...): compiles the target's sources that use Highway with these options.
#
# Highway includes one file again for each instruction set, which CMake's own unity files know nothing of. So these
# sources are dealt out to a few files that name themselves to Highway.
function(hone_vector_sources target)
  get_target_property(sources ${target} SOURCES)
  set(groups 4)
  set(count 0)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} is_vector_code REGEX "hwy/foreach_target.h")
    if(is_vector_code)
      set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS "${ARGN}" HEADER_FILE_ONLY ${HONE_UNITY})
      math(EXPR count "${count} % ${groups} + 1")
      string(APPEND includes_${count} "#include \"${source}\"\n")
    endif()
  endforeach()
  if(NOT HONE_UNITY)
    return()
  endif()
  foreach(group RANGE 1 ${groups})
    set(includes ${includes_${group}})
    configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/vector_unity.cc.in vectors/vectors_${group}.cc)
    set(joined ${CMAKE_CURRENT_BINARY_DIR}/vectors/vectors_${group}.cc)
    target_sources(${target} PRIVATE ${joined})
    set_source_files_properties(${joined} PROPERTIES COMPILE_OPTIONS "${ARGN}" SKIP_UNITY_BUILD_INCLUSION ON)
  endforeach()
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/vectors)
endfunction()
