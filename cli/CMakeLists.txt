# The `weft` command. It uses only the public headers, and finds its library wherever both are moved.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(weft_cli ${sources})
target_link_libraries(weft_cli PRIVATE weft m)
add_dependencies(weft_programs weft_cli)

file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft INSTALL_RPATH "$ORIGIN/${to_libraries}")
install(TARGETS weft_cli)
