# What `cmake --install` copies. No installed file holds the prefix, so the tree can be moved.

include(GNUInstallDirs)

install(TARGETS weft weft_static)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/weft TYPE INCLUDE)

file(RELATIVE_PATH pkgconfig_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/weft.pc.in weft.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/weft.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
