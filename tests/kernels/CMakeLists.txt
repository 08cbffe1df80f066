# Custom kernels. kernel_run_test runs on the device that WEFT_DEVICE names.

foreach(name kernel_api_test kernel_run_test)
  weft_add_unit_test(${name}.c weft_static)
  target_compile_definitions(${name} PRIVATE KERNEL_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}")
endforeach()

add_test(NAME kernels_compile_for_cuda COMMAND kernel_run_test nvrtc)
set_tests_properties(kernels_compile_for_cuda PROPERTIES SKIP_RETURN_CODE 77)
