# The names by which users know each library, in a build and once it is installed. No installed file
# holds the prefix, so the tree can be moved.

include(GNUInstallDirs)
file(RELATIVE_PATH pkgconfig_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# Makes `target` and `target`_static the library lib`name`, which CMake users call weft::`alias` and
# weft::`alias`_static. The keywords fill its pkg-config file.
function(weft_publish target name alias)
  cmake_parse_arguments(LIBRARY "" "DESCRIPTION;REQUIRES;PRIVATE" "" ${ARGN})
  foreach(kind "" _static)
    add_library(weft::${alias}${kind} ALIAS ${target}${kind})
    set_target_properties(${target}${kind} PROPERTIES OUTPUT_NAME ${name}
                                                      EXPORT_NAME ${alias}${kind})
  endforeach()
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR} INSTALL_RPATH $ORIGIN)
  # Worker threads, and the end of a user's thread, run the library's code after any dlclose.
  if(NOT APPLE)
    target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  endif()
  add_dependencies(weft_programs ${target} ${target}_static)

  install(TARGETS ${target} ${target}_static EXPORT weft
          INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/library.pc.in ${name}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name}.pc
          DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
