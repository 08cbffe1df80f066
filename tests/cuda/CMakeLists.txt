# Tests of the CUDA back end that run on a null driver, and so need no GPU.

function(add_stand_in name file version)
  add_library(${name} SHARED ${name}.c)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${file} SOVERSION ${version}
                        C_VISIBILITY_PRESET default)
endfunction()

add_stand_in(null_driver cuda 1)
set_target_properties(null_driver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
# In a folder of its own, so that cuDNN does not find it.
add_stand_in(null_blas cublasLt 13)
set_target_properties(null_blas PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/blas)
add_stand_in(null_dnn cudnn 9)
set_target_properties(null_dnn PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/dnn)
add_stand_in(null_compiler nvrtc 13)
set_target_properties(null_compiler PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/compiler)

# A program that is linked to a stand-in finds it again when it loads the library by name.
foreach(name changing_shapes_test cudnn_plans_test null_driver_test)
  add_executable(${name} ${name}.c)
  target_include_directories(${name} PRIVATE .. ../unit ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE weft_static null_driver ${CMOCKA_LIBRARIES} m)
  target_link_options(${name} PRIVATE LINKER:--no-as-needed)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77 TIMEOUT 300)
endforeach()
set_tests_properties(cudnn_plans_test PROPERTIES LABELS "unit;slow")
target_link_libraries(null_driver_test PRIVATE null_blas null_dnn)
target_link_libraries(changing_shapes_test PRIVATE null_blas null_compiler)
