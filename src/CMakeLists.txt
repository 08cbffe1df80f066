# libweft. Every C file in these folders is part of it; a back end lists its own.

add_library(weft_settings INTERFACE)
target_include_directories(weft_settings INTERFACE ${PROJECT_SOURCE_DIR}/include
                                                   ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(weft_settings INTERFACE -fPIC -fvisibility=hidden)

add_library(weft SHARED)
add_library(weft_static STATIC)

# Compiles sources once, for both libraries.
function(weft_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_link_libraries(${name} PRIVATE weft_settings)
  target_sources(weft PRIVATE $<TARGET_OBJECTS:${name}>)
  target_sources(weft_static PRIVATE $<TARGET_OBJECTS:${name}>)
endfunction()

# The parts of base that keep no state, which libweft-models has a copy of.
file(GLOB base CONFIGURE_DEPENDS base/*.c)
list(FILTER base EXCLUDE REGEX "/pool\\.c$")
weft_add_objects(weft_base ${base})

file(GLOB sources CONFIGURE_DEPENDS core/*.c ops/*.c plan/*.c runtime/*.c transform/*.c io/*.c
     nn/*.c distributed/*.c)
weft_add_objects(weft_engine base/pool.c ${sources})
if(WEFT_SANITIZE)
  set_source_files_properties(core/node.c PROPERTIES COMPILE_DEFINITIONS WF_SANITIZED)
endif()

add_subdirectory(kernel)

# The back ends parse nothing, and would take most of the fuzzers' time to build.
if(WEFT_FUZZ)
  add_compile_options(-O0 -fno-sanitize=all)
endif()
file(GLOB backends CONFIGURE_DEPENDS backend/*/CMakeLists.txt)
foreach(backend IN LISTS backends)
  get_filename_component(folder ${backend} DIRECTORY)
  add_subdirectory(${folder})
endforeach()

foreach(library weft weft_static)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  target_link_libraries(${library} PRIVATE Threads::Threads ${CMAKE_DL_LIBS} m)
endforeach()
weft_publish(weft weft weft DESCRIPTION ${PROJECT_DESCRIPTION} PRIVATE "-pthread -ldl -lm")
