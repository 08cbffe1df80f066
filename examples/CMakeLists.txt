# Each C file here is one program, linked as a user's would be.

file(GLOB examples CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS examples)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE weft m)
  add_dependencies(weft_programs ${name})
endforeach()

if(WEFT_BUILD_TESTS)
  foreach(dtype float32 bfloat16)
    add_test(NAME lenet_learns_in_${dtype}
             COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-accuracy.sh 0.85
                     ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/lenet --epochs 5 --dtype ${dtype})
    set_tests_properties(lenet_learns_in_${dtype} PROPERTIES LABELS slow RUN_SERIAL ON)
  endforeach()
endif()
