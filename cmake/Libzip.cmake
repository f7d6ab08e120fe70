# The target clf_libzip, with which the command reads .npz files. Like the other dependencies, it is the installed one
# or else a pinned release. That release generates headers, so its own build is used, with deflate alone.

# A function, so that zlib does not join the lists of what the library needs.
function(clf_add_libzip)
  add_library(clf_libzip INTERFACE)
  find_path(CLF_libzip_INCLUDE zip.h)
  find_library(CLF_libzip_LIBRARY zip)
  if(CLF_libzip_INCLUDE AND CLF_libzip_LIBRARY)
    target_include_directories(clf_libzip SYSTEM INTERFACE ${CLF_libzip_INCLUDE})
    target_link_libraries(clf_libzip INTERFACE ${CLF_libzip_LIBRARY})
    return()
  endif()
  if(NOT CLF_FETCH)
    message(FATAL_ERROR "zip.h is missing: install libzip-dev, or configure with -DCLF_FETCH=ON")
  endif()

  message(STATUS "libzip-dev is not installed: taking nih-at/libzip v1.11.3 and madler/zlib v1.3.1")
  FetchContent_Declare(clf_zlib GIT_REPOSITORY https://github.com/madler/zlib.git GIT_TAG v1.3.1 SOURCE_SUBDIR none)
  FetchContent_Declare(clf_libzip GIT_REPOSITORY https://github.com/nih-at/libzip.git GIT_TAG v1.11.3 SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(clf_zlib clf_libzip)

  file(GLOB sources ${clf_zlib_SOURCE_DIR}/*.c)
  list(FILTER sources EXCLUDE REGEX "/gz[a-z]+\\.c$")
  add_library(clf_zlib STATIC ${sources})
  target_include_directories(clf_zlib SYSTEM PUBLIC ${clf_zlib_SOURCE_DIR})
  # With these three, libzip's find_package(ZLIB) takes that copy.
  add_library(ZLIB::ZLIB ALIAS clf_zlib)
  set(ZLIB_INCLUDE_DIR ${clf_zlib_SOURCE_DIR})
  set(ZLIB_LIBRARY clf_zlib)

  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW) # Lets plain variables set its options.
  set(CMAKE_C_EXTENSIONS ON)
  foreach(part COMMONCRYPTO GNUTLS MBEDTLS OPENSSL WINDOWS_CRYPTO BZIP2 LZMA ZSTD)
    set(ENABLE_${part} OFF)
  endforeach()
  foreach(part SHARED_LIBS TOOLS REGRESS OSSFUZZ EXAMPLES DOC)
    set(BUILD_${part} OFF)
  endforeach()
  set(LIBZIP_DO_INSTALL OFF)
  add_subdirectory(${clf_libzip_SOURCE_DIR} ${clf_libzip_BINARY_DIR} EXCLUDE_FROM_ALL)
  target_compile_options(clf_zlib PRIVATE -w)
  target_compile_options(zip PRIVATE -w)
  target_link_libraries(clf_libzip INTERFACE zip)
endfunction()

clf_add_libzip()
