# Weft's side of the benchmarks. It is linked statically, so it can be copied to another machine.

add_executable(weft_bench main.c rows.c)
target_link_libraries(weft_bench PRIVATE weft_static)
