# What the GPU back ends share. The files of kernels/ become strings in the library.

file(GLOB kernels CONFIGURE_DEPENDS kernels/*.kernel)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_kernels.c)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/kernels -DOUTPUT=${embedded}
          -DPREFIX=wf_gpu -P ${CMAKE_CURRENT_SOURCE_DIR}/embed.cmake
  DEPENDS embed.cmake ${kernels}
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.c)
weft_add_objects(weft_gpu ${sources} ${embedded})
