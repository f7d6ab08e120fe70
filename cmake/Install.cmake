# `cmake --install`, and `cpack` for a Debian package. What is installed may be moved as a whole.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

install(TARGETS clfuse clfuse_static EXPORT clfuse INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(FILES runtime/include/clfuse.h TYPE INCLUDE)
if(TARGET clfuse_command)
  install(TARGETS clfuse_command)
  install(FILES tools/cli/clfuse.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES tools/cli/completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions
    RENAME clfuse)
endif()

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/clfuse)
install(EXPORT clfuse NAMESPACE clfuse:: FILE clfuseConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(clfuseConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/clfuseConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH include_from_pc ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM static_needs REPLACE "^(.*/lib)?([^-/][^/.]*)[^/]*$" "-l\\2" OUTPUT_VARIABLE private_libraries)
list(JOIN private_libraries " " private_libraries)
configure_file(cmake/clfuse.pc.in clfuse.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/clfuse.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The clfuse developers")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# dpkg cannot see the libraries that are opened at run time.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ocl-icd-libopencl1 | libopencl1")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libclblast1, libcjson-dev, libprotobuf-c-dev")
include(CPack)
