# libonnx, from the C++ sources in ONNX's Python package, which lies in HONE_ONNX_SOURCE. Debian 12's own is too old.
#
# The sources are copied into the build folder, so that every build compiles the same paths and ccache serves them all.
# That happens while configuring, as clang-tidy needs the generated headers in a folder that is never built.
block()
  set(copy ${PROJECT_BINARY_DIR}/libonnx)
  set(generated ${copy}/protoc)
  file(MAKE_DIRECTORY ${generated})
  execute_process(COMMAND ${Protobuf_PROTOC_EXECUTABLE} --cpp_out=${generated} onnx/onnx-ml.proto onnx/onnx-data.proto
                          onnx/onnx-operators-ml.proto
                  WORKING_DIRECTORY ${HONE_ONNX_SOURCE} COMMAND_ERROR_IS_FATAL ANY)

  set(sources "")
  foreach(origin IN ITEMS ${generated} ${HONE_ONNX_SOURCE})
    file(GLOB_RECURSE files RELATIVE ${origin} ${origin}/onnx/*.h ${origin}/onnx/*.cc)
    list(FILTER files EXCLUDE REGEX "^onnx/(test/|cpp2py_export)")
    foreach(file IN LISTS files)
      configure_file(${origin}/${file} ${copy}/${file} COPYONLY)  # This leaves an unchanged file alone.
      list(APPEND sources ${file})
    endforeach()
  endforeach()

  # It is compiled as two files of like size. One source specialises templates, so it must precede their users.
  list(FILTER sources INCLUDE REGEX "[.]cc$")
  list(PREPEND sources onnx/defs/tensor_proto_util.cc)
  list(REMOVE_DUPLICATES sources)
  list(TRANSFORM sources PREPEND ${copy}/)
  set(operators ${sources})
  list(FILTER operators INCLUDE REGEX "/onnx/defs/[a-z_]+/[a-z_]+[.]cc$")
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP core)
  set_source_files_properties(${operators} PROPERTIES UNITY_GROUP operators)

  add_library(hone_libonnx STATIC ${sources})
  set_target_properties(hone_libonnx PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(hone_libonnx SYSTEM PUBLIC ${copy})
  target_compile_definitions(hone_libonnx PUBLIC ONNX_ML ONNX_NAMESPACE=onnx ONNX_USE_LITE_PROTO __ONNX_NO_DOC_STRINGS)
  # Most of it runs once, to register the operators, so optimising it would cost far more time than it saves.
  target_compile_options(hone_libonnx PRIVATE -O0 -w -ffunction-sections -fdata-sections -fmacro-prefix-map=${copy}/=)
  target_link_options(hone_libonnx INTERFACE -Wl,--gc-sections)
  target_link_libraries(hone_libonnx PUBLIC protobuf::libprotobuf-lite)

  # The command line holds this code, so its licence travels with it.
  file(GLOB licences ${HONE_ONNX_SOURCE}/onnx-*.dist-info/licenses/*)
  if(SKBUILD)
    install(FILES ${licences} DESTINATION hone/lib/licences/onnx COMPONENT python)
  elseif(HONE_INSTALL)
    install(FILES ${licences} DESTINATION ${CMAKE_INSTALL_DOCDIR}/onnx COMPONENT runtime)
  endif()
endblock()
