# Tests that make the C allocator fail, which the linker's --wrap lets them do.

if(TARGET weft_models)
  set(model_tests chat_memory_test)
endif()

foreach(name memory_test file_memory_test compile_memory_test ops_memory_test ${model_tests})
  add_executable(${name} ${name}.c allocator.c)
  target_include_directories(${name} PRIVATE ..)
  target_link_libraries(${name} PRIVATE weft_static ${CMOCKA_LIBRARIES} m)
  if(name IN_LIST model_tests)
    target_link_libraries(${name} PRIVATE weft_models_static)
  endif()
  foreach(function malloc calloc realloc aligned_alloc strdup free)
    target_link_options(${name} PRIVATE LINKER:--wrap=${function})
  endforeach()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT WEFT_DEVICE=cpu)
endforeach()

# This one makes the Vulkan driver fail, by replacing entries in the table of its functions.
if(TARGET weft_glsl)
  add_executable(vulkan_driver_test vulkan_driver_test.c)
  target_include_directories(vulkan_driver_test PRIVATE .. ${PROJECT_SOURCE_DIR}/src)
  target_include_directories(vulkan_driver_test SYSTEM PRIVATE ${WEFT_VULKAN_HEADERS})
  target_link_libraries(vulkan_driver_test PRIVATE weft_static ${CMOCKA_LIBRARIES} m)
  add_test(NAME vulkan_driver_test COMMAND vulkan_driver_test)
  set_tests_properties(vulkan_driver_test PROPERTIES LABELS unit SKIP_RETURN_CODE 77)
endif()
