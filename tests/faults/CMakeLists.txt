# Tests that make the C allocator and the file calls fail, which the linker's --wrap lets them do.

# A test that links one of these has its calls, and those of the static libraries, wrapped.
function(weft_add_wrappers name)
  cmake_parse_arguments(PARSE_ARGV 1 "" "" "" "SOURCES;FUNCTIONS")
  add_library(${name} OBJECT ${_SOURCES})
  target_include_directories(${name} PRIVATE .. ../../src ../../include)
  list(TRANSFORM _FUNCTIONS PREPEND LINKER:--wrap=)
  target_link_options(${name} INTERFACE ${_FUNCTIONS})
endfunction()

weft_add_wrappers(failing_allocator SOURCES allocator.c
                  FUNCTIONS malloc calloc realloc aligned_alloc strdup free)
weft_add_wrappers(failing_files SOURCES file_calls.c tree.c
                  FUNCTIONS open close read write fsync mmap munmap access stat lstat fstat fchmod
                            mkdir mkostemp rename linkat realpath opendir readdir fopen pread ftruncate
                            symlink flock)

if(TARGET weft_models)
  set(model_tests chat_memory_test lm_memory_test model_faults_test media_faults_test
                  hub_faults_test)
endif()
if(TARGET mlxc_static)
  set(mlxc_tests mlxc_memory_test)
endif()

foreach(name memory_test file_memory_test compile_memory_test kernel_memory_test ops_memory_test
        training_memory_test ${model_tests} ${mlxc_tests})
  add_executable(${name} ${name}.c)
  target_include_directories(${name} PRIVATE .. ../../src)
  target_link_libraries(${name} PRIVATE failing_allocator weft_static ${CMOCKA_LIBRARIES} m)
  if(name IN_LIST model_tests)
    target_link_libraries(${name} PRIVATE weft_models_static)
    target_include_directories(${name} PRIVATE ../../models)
    target_compile_definitions(${name} PRIVATE WEFT_TEST_DATA="${PROJECT_SOURCE_DIR}/tests/data")
  endif()
  if(name IN_LIST mlxc_tests)
    target_link_libraries(${name} PRIVATE mlxc_static)
  endif()
  if(name MATCHES "^(file_memory|.*_faults)_test$")
    target_link_libraries(${name} PRIVATE failing_files)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit ENVIRONMENT WEFT_DEVICE=cpu)
endforeach()

if(TARGET weft_models)
  foreach(name model_faults_test hub_faults_test)
    add_test(NAME ${name}_slow COMMAND ${name} slow)
    set_tests_properties(${name}_slow PROPERTIES LABELS slow ENVIRONMENT WEFT_DEVICE=cpu)
  endforeach()
endif()
