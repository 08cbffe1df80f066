# Tests that make the C allocator fail, which the linker's --wrap lets them do.

add_executable(memory_test memory_test.c allocator.c)
target_include_directories(memory_test PRIVATE ..)
target_link_libraries(memory_test PRIVATE weft_static ${CMOCKA_LIBRARIES} m)
foreach(function malloc calloc realloc aligned_alloc strdup free)
  target_link_options(memory_test PRIVATE LINKER:--wrap=${function})
endforeach()
add_test(NAME memory_test COMMAND memory_test)
set_tests_properties(memory_test PROPERTIES LABELS unit ENVIRONMENT WEFT_DEVICE=cpu)
