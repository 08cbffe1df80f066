# Users' own kernels. The files of prelude/ become strings in the library.

file(GLOB preludes CONFIGURE_DEPENDS prelude/*.kernel)
set(embed ${PROJECT_SOURCE_DIR}/src/backend/gpu/embed.cmake)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_preludes.c)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}/prelude -DOUTPUT=${embedded}
          -DPREFIX=wf_prelude -P ${embed}
  DEPENDS ${embed} ${preludes}
  VERBATIM)

file(GLOB sources CONFIGURE_DEPENDS *.c)
weft_add_objects(weft_kernel ${sources} ${embedded})
