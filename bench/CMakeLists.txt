# Weft's side of the benchmarks. It is linked statically, so it can be copied to another machine.

file(GLOB bench_rows CONFIGURE_DEPENDS rows/*.c)
add_executable(weft_bench main.c hardware.c row.c ${bench_rows})
target_include_directories(weft_bench PRIVATE .)
target_link_libraries(weft_bench PRIVATE weft_static Threads::Threads)
# The peak rate of arithmetic counts fused multiply-adds.
set_source_files_properties(hardware.c PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

# Custom kernels against CUDA or, on the CPU, against C loops that the compiler may vectorize.
add_executable(kernel_bench kernels.c)
target_include_directories(kernel_bench PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(kernel_bench PRIVATE -O3)
target_link_libraries(kernel_bench PRIVATE weft_static m)
