# Each C file here is a program that uses only the public headers and the shared library.

function(weft_add_examples pattern library)
  file(GLOB examples CONFIGURE_DEPENDS ${pattern})
  foreach(source IN LISTS examples)
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE ${library} m)
    add_dependencies(weft_programs ${name})
  endforeach()
endfunction()

weft_add_examples(*.c weft)
if(TARGET weft_models)
  weft_add_examples(models/*.c weft_models)
endif()

if(WEFT_BUILD_TESTS)
  add_test(NAME waves_find_their_medium COMMAND waves)
  add_test(NAME data_parallel_learns COMMAND data_parallel)
  set_tests_properties(data_parallel_learns PROPERTIES PASS_REGULAR_EXPRESSION "step 300: loss 0\\.00")
  add_test(NAME decode_prints_its_tokens COMMAND decode)
  set_tests_properties(decode_prints_its_tokens PROPERTIES PASS_REGULAR_EXPRESSION "^0( [0-9]+)+\n$")
  foreach(dtype float32 bfloat16)
    add_test(NAME lenet_learns_in_${dtype}
             COMMAND ${PROJECT_SOURCE_DIR}/scripts/check-accuracy.sh 0.85 $<TARGET_FILE:lenet>
                     --epochs 5 --dtype ${dtype})
    set_tests_properties(lenet_learns_in_${dtype} PROPERTIES LABELS slow RUN_SERIAL ON)
  endforeach()
endif()
