# libmlxc's tests, which see only its headers and the shared library.

set(library ${PROJECT_SOURCE_DIR}/compat/mlx-c)

add_library(mlxc_loops OBJECT training.c decoding.c)
target_link_libraries(mlxc_loops PUBLIC mlxc m)
add_executable(mlxc_bench loops_bench.c)
target_link_libraries(mlxc_bench PRIVATE mlxc_loops)

# A program that is not built with a sanitizer cannot load a library that is.
if(NOT WEFT_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  add_test(NAME mlxc_from_rust
           COMMAND ${CMAKE_COMMAND} -DSOURCE=${CMAKE_CURRENT_SOURCE_DIR}/client.rs
                   -DLIBRARY=$<TARGET_FILE:mlxc> -DPROGRAM=${CMAKE_CURRENT_BINARY_DIR}/client
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/client.cmake)
  set_tests_properties(mlxc_from_rust PROPERTIES SKIP_REGULAR_EXPRESSION "^skipped")
endif()

if(NOT cmocka_FOUND)
  return()
endif()

function(add_mlxc_test name source)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${ARGN} ${CMOCKA_LIBRARIES} Threads::Threads m)
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT WEFT_DEVICE=cpu)
  set(programs ${programs} $<TARGET_FILE:${name}> PARENT_SCOPE)
endfunction()

foreach(topic arrays closures containers errors files kernels streams transforms)
  add_mlxc_test(mlxc_${topic}_test ${topic}_test.c mlxc)
endforeach()
add_mlxc_test(mlxc_loops_test loops_test.c mlxc_loops)

# Without a GPU this runs on lavapipe.
add_mlxc_test(mlxc_gpu_test gpu_test.c mlxc)
set_tests_properties(mlxc_gpu_test PROPERTIES LABELS "" ENVIRONMENT WEFT_DEVICE=vulkan
                                              SKIP_RETURN_CODE 77)

# The versions that were not chosen get a library here, from the few files that differ.
file(GLOB versioned CONFIGURE_DEPENDS ${library}/versioned/*.c)
get_property(versions CACHE WEFT_MLXC_VERSION PROPERTY STRINGS)
foreach(version IN LISTS versions)
  string(REGEX REPLACE "[.-]" "_" suffix ${version})
  set(target mlxc)
  if(NOT version STREQUAL WEFT_MLXC_VERSION)
    set(target mlxc_${suffix})
    set(folder ${CMAKE_CURRENT_BINARY_DIR}/${version})
    weft_configure_mlxc(${version} ${folder})
    add_library(${target} SHARED ${versioned} $<TARGET_OBJECTS:mlxc_common>)
    target_include_directories(${target} PUBLIC ${library}/include ${folder})
    target_link_libraries(${target} PUBLIC weft PRIVATE Threads::Threads)
    set_target_properties(${target} PROPERTIES C_VISIBILITY_PRESET hidden
                                               LIBRARY_OUTPUT_DIRECTORY ${folder})
  endif()
  list(APPEND libraries $<TARGET_FILE:${target}>)
  add_mlxc_test(mlxc_${suffix}_test versions_test.c ${target})
  string(TOUPPER ${suffix} abi)
  target_compile_definitions(mlxc_${suffix}_test PRIVATE ABI=WEFT_MLXC_ABI_${abi})
endforeach()

if(NOT WEFT_SANITIZE)
  add_test(NAME mlxc_coverage
           COMMAND ${CMAKE_COMMAND} -DNM=${CMAKE_NM} -DINCLUDE=${library}/include
                   "-DLIBRARIES=${libraries}" "-DPROGRAMS=${programs}"
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/coverage.cmake)
endif()
