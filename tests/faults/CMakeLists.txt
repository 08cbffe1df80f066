# Tests that make the C allocator fail, which the linker's --wrap lets them do.

foreach(name memory_test file_memory_test ops_memory_test)
  add_executable(${name} ${name}.c allocator.c)
  target_include_directories(${name} PRIVATE ..)
  target_link_libraries(${name} PRIVATE weft_static ${CMOCKA_LIBRARIES} m)
  foreach(function malloc calloc realloc aligned_alloc strdup free)
    target_link_options(${name} PRIVATE LINKER:--wrap=${function})
  endforeach()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT WEFT_DEVICE=cpu)
endforeach()
