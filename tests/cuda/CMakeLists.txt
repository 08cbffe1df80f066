# Tests of the CUDA back end that run on a null driver, and so need no GPU.

add_library(null_driver SHARED null_driver.c)
target_include_directories(null_driver PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(null_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1 C_VISIBILITY_PRESET default
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# A program that is linked to it finds it again when it loads libcuda.so.1.
foreach(name cudnn_plans_test null_driver_test)
  add_executable(${name} ${name}.c)
  target_include_directories(${name} PRIVATE ../unit ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE weft_static null_driver ${CMOCKA_LIBRARIES} m)
  target_link_options(${name} PRIVATE LINKER:--no-as-needed)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
set_tests_properties(cudnn_plans_test PROPERTIES LABELS "unit;slow")
