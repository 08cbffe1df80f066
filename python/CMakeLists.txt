# The Python package. In a build tree it is python/weft: the extension among links to the sources.

find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND)
  set(level STATUS)
  if(SKBUILD)
    set(level FATAL_ERROR)
  endif()
  message(${level} "The Python package needs Python 3.11 or later with its headers: install python3-dev")
  return()
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/weft)
file(MAKE_DIRECTORY ${package})
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/weft weft/*.py weft/*.pyi)
foreach(entry IN LISTS entries ITEMS core py.typed)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/weft/${entry} ${package}/${entry} SYMBOLIC)
endforeach()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
add_library(weft_python MODULE ${sources})
target_link_libraries(weft_python PRIVATE Python::Module)
target_compile_definitions(weft_python PRIVATE Py_LIMITED_API=0x030b0000)
set_target_properties(weft_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                      LIBRARY_OUTPUT_DIRECTORY ${package} C_VISIBILITY_PRESET hidden)
add_dependencies(weft_programs weft_python)

if(NOT SKBUILD)
  target_link_libraries(weft_python PRIVATE weft)
  return()
endif()

# A wheel has the engine inside the extension, where no other libweft in the process can replace it.
target_link_libraries(weft_python PRIVATE weft_static)
if(NOT APPLE)
  target_link_options(weft_python PRIVATE LINKER:--exclude-libs,ALL)
endif()
install(TARGETS weft_python LIBRARY DESTINATION weft COMPONENT python)
if(TARGET weft_glsl)
  install(TARGETS weft_glsl LIBRARY DESTINATION weft COMPONENT python)
endif()
