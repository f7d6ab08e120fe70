# The native parts of the wheel. scikit-build-core runs this, as pyproject.toml says, and adds the Python files.

# A wheel can hold no symbolic links, so the library goes in once, under a name with no version.
install(PROGRAMS $<TARGET_FILE:clfuse> DESTINATION clfuse/lib RENAME libclfuse${CMAKE_SHARED_LIBRARY_SUFFIX})
if(TARGET clfuse_command)
  install(TARGETS clfuse_command DESTINATION ${SKBUILD_SCRIPTS_DIR})
endif()
if(TARGET clfuse_provider)
  install(TARGETS clfuse_provider DESTINATION clfuse/lib)
endif()
