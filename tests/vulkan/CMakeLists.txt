# Tests of the Vulkan back end that need its headers, or run it under a mask.

# Without a GPU they run on lavapipe, where LLVM's optimiser would take a quarter of the time.
set(environment "WEFT_VULKAN_VALIDATE=1;GALLIVM_PERF=nopt")

foreach(name vulkan_driver_test vulkan_memory_test vulkan_replay_test)
  weft_add_unit_test(${name}.c weft_static)
  target_include_directories(${name} SYSTEM PRIVATE ${WEFT_VULKAN_HEADERS})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
target_sources(vulkan_memory_test PRIVATE ../faults/allocator.c)
foreach(function malloc calloc realloc aligned_alloc strdup free)
  target_link_options(vulkan_memory_test PRIVATE LINKER:--wrap=${function})
endforeach()

# The paths of a discrete GPU: arguments and arrays are copied, in both directions.
foreach(name vulkan_test vulkan_memory_test vulkan_replay_test)
  add_test(NAME ${name}_unmapped COMMAND ${name})
  set_tests_properties(${name}_unmapped PROPERTIES LABELS unit SKIP_RETURN_CODE 77
                       ENVIRONMENT "${environment};WEFT_VULKAN_MASK=mappedMemory")
endforeach()

if(TARGET weft_models)
  weft_add_unit_test(vulkan_models_test.c weft_models_static ${PROJECT_SOURCE_DIR}/models)
  set_tests_properties(vulkan_models_test PROPERTIES ENVIRONMENT "${environment}" LABELS "" COST 100)
endif()
