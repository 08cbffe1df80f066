# Tests of the Vulkan back end that need its headers, or run it under a mask.

# Without a GPU they run on lavapipe, where LLVM's optimiser would take a quarter of the time.
set(environment "WEFT_VULKAN_VALIDATE=1;GALLIVM_PERF=nopt")

foreach(name vulkan_driver_test vulkan_memory_test vulkan_replay_test)
  weft_add_unit_test(${name}.c weft_static)
  target_include_directories(${name} SYSTEM PRIVATE ${WEFT_VULKAN_HEADERS})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
target_sources(vulkan_memory_test PRIVATE fallible.c)
target_link_libraries(vulkan_memory_test PRIVATE failing_allocator)

# The paths of a discrete GPU: arguments and arrays are copied, in both directions.
foreach(name vulkan_test vulkan_memory_test vulkan_replay_test)
  add_test(NAME ${name}_unmapped COMMAND ${name})
  set_tests_properties(${name}_unmapped PROPERTIES LABELS unit SKIP_RETURN_CODE 77
                       ENVIRONMENT "${environment};WEFT_VULKAN_MASK=mappedMemory")
endforeach()

if(TARGET weft_models)
  weft_add_unit_test(vulkan_models_test.c weft_models_static ${PROJECT_SOURCE_DIR}/models)
  set_tests_properties(vulkan_models_test PROPERTIES ENVIRONMENT "${environment}" LABELS "" COST 100)

  # It makes thousands of runs, so it goes without validation and with LLVM's optimiser.
  weft_add_unit_test(vulkan_faults_test.c weft_models_static ${PROJECT_SOURCE_DIR}/models)
  target_include_directories(vulkan_faults_test SYSTEM PRIVATE ${WEFT_VULKAN_HEADERS})
  target_sources(vulkan_faults_test PRIVATE fallible.c)
  target_link_libraries(vulkan_faults_test PRIVATE failing_allocator failing_files)
  set_tests_properties(vulkan_faults_test PROPERTIES LABELS slow)
endif()
