# The native part of the Python package: the binding, and the library and programs that the wheel carries.
find_package(nanobind CONFIG REQUIRED)
find_program(PATCHELF patchelf REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS binding/*.cc)
# The package starts the command line, which must not inherit the one core to which OpenMP has pinned a thread.
nanobind_add_module(_core NB_SUPPRESS_WARNINGS ${binding_sources} ${PROJECT_SOURCE_DIR}/src/base/affinity.cc)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(_core PRIVATE hone ${CMAKE_DL_LIBS})
add_dependencies(_core hone_cli hone_worker)
if(TARGET hone_onnxruntime)
  add_dependencies(_core hone_onnxruntime)
  set(provider $<TARGET_FILE:hone_onnxruntime>)
endif()

install(CODE "
  set(PATCHELF \"${PATCHELF}\")
  set(MODULE \"$<TARGET_FILE:_core>\")
  set(LIBRARY \"$<TARGET_SONAME_FILE:hone>\")
  set(WORKER \"$<TARGET_FILE:hone_worker>\")
  set(PROGRAM \"$<TARGET_FILE:hone_cli>\")
  set(PROVIDER \"${provider}\")
  include(\"${CMAKE_CURRENT_SOURCE_DIR}/bundle.cmake\")" COMPONENT python)
