# libmlxc: the interface of mlx-c on Weft's public API.

set(WEFT_MLXC_VERSION 0.7.0 CACHE STRING "The version of mlx-c that libmlxc stands in for")
set(versions 0.7.0 fba4470 ollama-2026-08)
set_property(CACHE WEFT_MLXC_VERSION PROPERTY STRINGS ${versions})
if(NOT WEFT_MLXC_VERSION IN_LIST versions)
  list(JOIN versions ", " choices)
  message(FATAL_ERROR "WEFT_MLXC_VERSION is \"${WEFT_MLXC_VERSION}\"; choose one of ${choices}")
endif()

# Writes <mlx/c/config.h> for a version under `folder`.
function(weft_configure_mlxc version folder)
  string(TOUPPER ${version} abi)
  string(REGEX REPLACE "[.-]" "_" abi ${abi})
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/config.h.in ${folder}/mlx/c/config.h @ONLY)
endfunction()

# Both folders hold headers to install.
set(headers ${CMAKE_CURRENT_SOURCE_DIR}/include ${CMAKE_CURRENT_BINARY_DIR}/include)
weft_configure_mlxc(${WEFT_MLXC_VERSION} ${CMAKE_CURRENT_BINARY_DIR}/include)

# Only the files in versioned/ differ between versions.
file(GLOB common CONFIGURE_DEPENDS *.c)
file(GLOB versioned CONFIGURE_DEPENDS versioned/*.c)
foreach(part common versioned)
  add_library(mlxc_${part} OBJECT ${${part}})
  target_include_directories(mlxc_${part} PRIVATE ${headers} ${PROJECT_SOURCE_DIR}/include)
  target_compile_options(mlxc_${part} PRIVATE -fPIC -fvisibility=hidden)
endforeach()

add_library(mlxc SHARED $<TARGET_OBJECTS:mlxc_common> $<TARGET_OBJECTS:mlxc_versioned>)
add_library(mlxc_static STATIC $<TARGET_OBJECTS:mlxc_common> $<TARGET_OBJECTS:mlxc_versioned>)
target_link_libraries(mlxc PUBLIC weft PRIVATE Threads::Threads)
target_link_libraries(mlxc_static PUBLIC weft_static PRIVATE Threads::Threads)
foreach(folder IN LISTS headers)
  target_include_directories(mlxc INTERFACE $<BUILD_INTERFACE:${folder}>)
  target_include_directories(mlxc_static INTERFACE $<BUILD_INTERFACE:${folder}>)
endforeach()

weft_publish(mlxc mlxc mlxc DESCRIPTION "The interface of mlx-c ${WEFT_MLXC_VERSION} on Weft"
             REQUIRES weft)
list(TRANSFORM headers APPEND /mlx OUTPUT_VARIABLE installed)
install(DIRECTORY ${installed} TYPE INCLUDE)

# The soname names the version, so that the loader too refuses a library for another one.
set_target_properties(mlxc PROPERTIES VERSION ${WEFT_MLXC_VERSION} SOVERSION ${WEFT_MLXC_VERSION})
