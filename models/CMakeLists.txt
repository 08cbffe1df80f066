# libweft-models. Every C file beneath this folder is part of it.

find_package(PkgConfig QUIET)
if(PkgConfig_FOUND AND NOT CMAKE_CROSSCOMPILING)
  pkg_check_modules(WEFT_TEXT QUIET libpcre2-8 libutf8proc)
endif()
if(NOT WEFT_TEXT_FOUND)
  message(WARNING "Building without models, which need pkgconf, libpcre2-dev and libutf8proc-dev")
  return()
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(weft_models_objects OBJECT ${sources})
target_link_libraries(weft_models_objects PRIVATE weft_settings)
target_include_directories(weft_models_objects PRIVATE .)
target_include_directories(weft_models_objects SYSTEM PRIVATE ${WEFT_TEXT_INCLUDE_DIRS})

# libweft hides src/base, so the shared library has its own copy of the parts that keep no state.
add_library(weft_models SHARED $<TARGET_OBJECTS:weft_models_objects> $<TARGET_OBJECTS:weft_base>)
add_library(weft_models_static STATIC $<TARGET_OBJECTS:weft_models_objects>)
target_link_libraries(weft_models PUBLIC weft)
target_link_libraries(weft_models_static PUBLIC weft_static)

foreach(library weft_models weft_models_static)
  target_link_libraries(${library} PRIVATE ${WEFT_TEXT_LDFLAGS} Threads::Threads ${CMAKE_DL_LIBS} m)
endforeach()
list(JOIN WEFT_TEXT_LDFLAGS " " text_flags)
weft_publish(weft_models weft-models models DESCRIPTION "Pretrained models on Weft" REQUIRES weft
             PRIVATE ${text_flags})
