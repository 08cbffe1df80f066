# Each *_test.c here is one cmocka program for libweft-models, which can reach its internals.

file(GLOB sources CONFIGURE_DEPENDS *_test.c)
foreach(source IN LISTS sources)
  weft_add_unit_test(${source} weft_models_static ${PROJECT_SOURCE_DIR}/models)
endforeach()

# A *_memory_test.c makes the C allocator fail, as the tests in ../faults do.
file(GLOB sources CONFIGURE_DEPENDS *_memory_test.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  target_link_libraries(${name} PRIVATE failing_allocator)
endforeach()

# Without a GPU, lavapipe takes seconds to compile the kernels of each model.
file(GLOB sources CONFIGURE_DEPENDS *_gpu_test.c)
foreach(source IN LISTS sources)
  get_filename_component(name ${source} NAME_WE)
  set_property(TEST ${name} APPEND PROPERTY LABELS slow)
endforeach()
