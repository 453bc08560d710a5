# What `cmake --install` and `cpack` deliver. Every path inside it is relative, so the tree may be moved.
include(CMakePackageConfigHelpers)

# The library looks for the worker and the oneDNN module in its own folder.
set_target_properties(hone_worker PROPERTIES INSTALL_RPATH $ORIGIN)
install(TARGETS hone EXPORT hone LIBRARY COMPONENT runtime NAMELINK_COMPONENT development)
install(TARGETS hone_worker DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/hone RENAME copyright COMPONENT runtime)
if(TARGET hone_cli)
  install(TARGETS hone_cli COMPONENT runtime)
endif()
if(TARGET hone_onnxruntime)
  install(TARGETS hone_onnxruntime EXPORT hone DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT runtime)
  set(provider_variable "onnxruntime_provider=\${libdir}/libhone_onnxruntime.so\n")  # For hone.pc.
endif()
if(TARGET hone_onednn)
  # oneDNN itself is not copied. One beside the module comes before the one that it was built with.
  cmake_path(GET ONEDNN_LIBRARY PARENT_PATH onednn_folder)
  set_target_properties(hone_onednn PROPERTIES INSTALL_RPATH "$ORIGIN;${onednn_folder}")
  install(TARGETS hone_onednn DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT onednn)
endif()

install(DIRECTORY include/hone TYPE INCLUDE COMPONENT development)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hone)
# Until 1.0, a new minor version may change the interface.
write_basic_package_version_file(hone-config-version.cmake COMPATIBILITY SameMinorVersion)
install(EXPORT hone NAMESPACE hone:: FILE hone-targets.cmake DESTINATION ${package_folder} COMPONENT development)
install(FILES cmake/hone-config.cmake ${PROJECT_BINARY_DIR}/hone-config-version.cmake DESTINATION ${package_folder}
        COMPONENT development)

file(RELATIVE_PATH include_from_library ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/hone.pc.in hone.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hone.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The hone maintainers")
  set(CPACK_PACKAGE_DESCRIPTION "The library, its C and C++ headers, the hone command, and a provider for ONNX Runtime.")
  set(CPACK_STRIP_FILES ON)
  # One package, without the oneDNN module: Debian 12 has no oneDNN 3 for it to depend on.
  set(CPACK_COMPONENTS_ALL runtime development)
  set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_SECTION science)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS ocl-icd-libopencl1)
  include(CPack)
endif()
