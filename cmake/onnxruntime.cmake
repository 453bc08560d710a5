# The execution provider for ONNX Runtime. It links nothing of that runtime's, but needs its headers, and is absent
# without them. Like the command line, it links the parts themselves.
function(has_plugin_interface result folder)
  file(STRINGS ${folder}/onnxruntime_c_api.h line REGEX "^#define ORT_API_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${line}")
  if(NOT version GREATER_EQUAL 24)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

# Microsoft's archives, Debian and conda-forge each lay the headers out in their own way.
macro(find_onnxruntime_headers)
  find_path(ONNXRUNTIME_INCLUDE onnxruntime_c_api.h ${ARGN} VALIDATOR has_plugin_interface NO_CACHE
            PATH_SUFFIXES include include/onnxruntime include/onnxruntime/core/session onnxruntime onnxruntime/core/session)
endmacro()

if(HONE_ONNXRUNTIME_ROOT)
  find_onnxruntime_headers(PATHS ${HONE_ONNXRUNTIME_ROOT} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
  if(NOT ONNXRUNTIME_INCLUDE)
    message(FATAL_ERROR "HONE_ONNXRUNTIME_ROOT: ${HONE_ONNXRUNTIME_ROOT} holds no headers of ONNX Runtime 1.24 or later")
  endif()
else()
  set(fetched_onnxruntime ${PROJECT_SOURCE_DIR}/build/onnxruntime)  # By scripts/build.
  if(SKBUILD AND NOT EXISTS ${fetched_onnxruntime}/include)  # pip has installed py-rattler as a requirement of the build.
    set(fetched_onnxruntime ${PROJECT_BINARY_DIR}/onnxruntime)
    if(NOT EXISTS ${fetched_onnxruntime}/LICENSE)
      execute_process(COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_LIST_DIR}/fetch_onnxruntime.py ${fetched_onnxruntime})
    endif()
  endif()
  find_onnxruntime_headers(HINTS ${fetched_onnxruntime})
endif()
if(NOT ONNXRUNTIME_INCLUDE)
  message(STATUS "ONNX Runtime's headers were not found, so its provider will be absent")
  return()
endif()

file(GLOB provider_sources CONFIGURE_DEPENDS frontends/onnxruntime/*.cc)
add_library(hone_onnxruntime MODULE ${provider_sources})
add_library(hone::onnxruntime ALIAS hone_onnxruntime)
target_include_directories(hone_onnxruntime SYSTEM PRIVATE ${ONNXRUNTIME_INCLUDE})
target_link_libraries(hone_onnxruntime PRIVATE hone_plan hone_translate)
# It is never unloaded, as it has handlers for fork() and values of each thread.
target_link_options(hone_onnxruntime PRIVATE -Wl,-z,nodelete
                    -Wl,--version-script=${PROJECT_SOURCE_DIR}/frontends/onnxruntime/exports.map)
if(NOT HONE_SANITIZE)  # A sanitizer's functions come with the program.
  target_link_options(hone_onnxruntime PRIVATE -Wl,--no-undefined)
endif()
set_target_properties(hone_onnxruntime PROPERTIES EXPORT_NAME onnxruntime)

# The provider holds the inline code of those headers, so their licence travels with it.
set(licence ${HONE_ONNXRUNTIME_ROOT}${fetched_onnxruntime}/LICENSE)
if(SKBUILD)
  install(FILES ${licence} DESTINATION hone/lib/licences/onnxruntime COMPONENT python OPTIONAL)
elseif(HONE_INSTALL)
  install(FILES ${licence} DESTINATION ${CMAKE_INSTALL_DOCDIR}/onnxruntime COMPONENT runtime OPTIONAL)
endif()
