# What is installed beside the libraries and the command, and how CPack wraps all of it.

install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/weft TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC RENAME copyright)

include(CMakePackageConfigHelpers)
set(packages ${CMAKE_INSTALL_LIBDIR}/cmake)
# A program that was written for one release works with every later one.
write_basic_package_version_file(weftConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT weft NAMESPACE weft:: FILE weftTargets.cmake DESTINATION ${packages}/weft)
install(FILES ${CMAKE_CURRENT_LIST_DIR}/weftConfig.cmake ${CMAKE_CURRENT_LIST_DIR}/weftKernels.cmake
              ${PROJECT_BINARY_DIR}/weftConfigVersion.cmake DESTINATION ${packages}/weft)
if(TARGET mlxc)
  # The versions that have no number lie between mlx-c's 0.6.0 and 0.7.0.
  string(REGEX REPLACE "^[a-z].*" 0.6.0 mlxc_release ${WEFT_MLXC_VERSION})
  write_basic_package_version_file(MLXCConfigVersion.cmake VERSION ${mlxc_release}
                                   COMPATIBILITY SameMinorVersion)
  install(FILES ${CMAKE_CURRENT_LIST_DIR}/MLXCConfig.cmake
                ${PROJECT_BINARY_DIR}/MLXCConfigVersion.cmake DESTINATION ${packages}/MLXC)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  find_program(WEFT_SHLIBDEPS dpkg-shlibdeps)
  if(WEFT_SHLIBDEPS)
    list(APPEND CPACK_GENERATOR DEB)
  endif()
  set(CPACK_PACKAGE_FILE_NAME weft-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_PACKAGE_CONTACT "The Weft maintainers")
  set(CPACK_PACKAGE_DESCRIPTION
      "Lazy arrays, gradients and pretrained models on CPUs and GPUs: the libraries,
their headers and the weft command.")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_VERBATIM_VARIABLES ON)

  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/debian/triggers)
  # These are loaded at run time, so dpkg-shlibdeps cannot see them.
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
      "ca-certificates, libcurl4, libedit2, libjpeg62-turbo | libjpeg-turbo8, libpng16-16, \
libopenblas0, libsndfile1, libsoxr0, libvulkan1, libyaml-0-2, zlib1g")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, libpcre2-dev, libutf8proc-dev, openmpi-bin, pkgconf")
  include(CPack)
endif()
