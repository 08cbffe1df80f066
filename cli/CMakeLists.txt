# The `weft` command. It uses only the public headers, and finds its library wherever both are moved.

file(GLOB sources CONFIGURE_DEPENDS *.c)
add_executable(weft_cli ${sources})
target_link_libraries(weft_cli PRIVATE weft m)

if(TARGET weft_models)
  file(GLOB model_sources CONFIGURE_DEPENDS models/*.c)
  target_sources(weft_cli PRIVATE ${model_sources})
  target_compile_definitions(weft_cli PRIVATE WEFT_HAS_MODELS)
  target_link_libraries(weft_cli PRIVATE weft_models ${CMAKE_DL_LIBS})
endif()

file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(weft_cli PROPERTIES OUTPUT_NAME weft INSTALL_RPATH "$ORIGIN/${to_libraries}")
set_target_properties(weft_cli PROPERTIES EXPORT_NAME cli)
add_executable(weft::cli ALIAS weft_cli)
include(${PROJECT_SOURCE_DIR}/cmake/weftKernels.cmake)
install(TARGETS weft_cli EXPORT weft)
add_dependencies(weft_programs weft_cli)

# The command prints its own manual page and completion scripts. `path` is beneath share/.
function(weft_install_output path)
  get_filename_component(name ${path} NAME)
  get_filename_component(folder ${path} DIRECTORY)
  add_custom_command(TARGET weft_cli POST_BUILD COMMAND weft_cli ${ARGN} > ${name} VERBATIM)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${CMAKE_INSTALL_DATADIR}/${folder})
endfunction()

if(NOT CMAKE_CROSSCOMPILING AND NOT WEFT_SANITIZE)
  weft_install_output(man/man1/weft.1 manual)
  weft_install_output(bash-completion/completions/weft completion bash)
  weft_install_output(zsh/site-functions/_weft completion zsh)
  weft_install_output(fish/vendor_completions.d/weft.fish completion fish)
endif()
