# The CPU back end. The plain sources are compiled once, dense/bfloat16/ with AVX-512,
# and every other file once for each instruction set.

set(WEFT_INSTRUCTION_SETS "" CACHE STRING "Build only these, such as avx2;baseline; empty for all")

file(GLOB plain_sources CONFIGURE_DEPENDS backend.c instruction_set.c collective/*.c custom/*.c
     linalg/*.c)
weft_add_objects(weft_cpu ${plain_sources})

file(GLOB integer_sources CONFIGURE_DEPENDS quant/integer/*.c)
file(GLOB bfloat16_sources CONFIGURE_DEPENDS dense/bfloat16/*.c)
file(GLOB_RECURSE kernel_sources CONFIGURE_DEPENDS *.c)
list(REMOVE_ITEM kernel_sources ${plain_sources} ${integer_sources} ${bfloat16_sources})

# These compute in float32, and are compiled again to compute in float64.
file(GLOB real_sources CONFIGURE_DEPENDS dense/real/*.c)

# Products of bytes are compiled again with the flag after BYTE_DOTS, which gives an instruction
# that only some processors of the set have. A set with no such flag has no products of bytes.
function(weft_add_instruction_set name)
  if(WEFT_INSTRUCTION_SETS AND NOT name IN_LIST WEFT_INSTRUCTION_SETS)
    return()
  endif()
  cmake_parse_arguments(arg "" BYTE_DOTS "" ${ARGN})
  string(TOUPPER ${name} upper)
  set_property(SOURCE instruction_set.c APPEND PROPERTY COMPILE_DEFINITIONS WF_WITH_${upper})
  set(targets weft_cpu_${name} weft_cpu_${name}_f64)
  weft_add_objects(weft_cpu_${name} ${kernel_sources})
  weft_add_objects(weft_cpu_${name}_f64 ${real_sources})
  target_compile_definitions(weft_cpu_${name}_f64 PRIVATE WF_REAL_IS_DOUBLE)
  if(arg_BYTE_DOTS)
    target_sources(weft_cpu_${name} PRIVATE ${integer_sources})
    weft_add_objects(weft_cpu_${name}_dots ${integer_sources})
    target_compile_definitions(weft_cpu_${name}_dots PRIVATE WF_HAS_BYTE_DOTS)
    target_compile_options(weft_cpu_${name}_dots PRIVATE ${arg_BYTE_DOTS})
    list(APPEND targets weft_cpu_${name}_dots)
  endif()
  foreach(objects ${targets})
    target_compile_definitions(${objects} PRIVATE WF_ISA=${name} WF_ISA_${upper})
    target_compile_options(${objects} PRIVATE ${arg_UNPARSED_ARGUMENTS})
  endforeach()
endfunction()

if(WEFT_SANITIZE)
  add_compile_definitions(WF_SANITIZED)
endif()

# The frames that gcc 12's AddressSanitizer moves to the heap lose the alignment of wide vectors.
if(WEFT_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  add_compile_options(--param=asan-use-after-return=0)
endif()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64|amd64)$")
  weft_add_instruction_set(baseline)
  weft_add_instruction_set(avx2 -mavx2 -mfma -mf16c BYTE_DOTS -mavxvnni)
  weft_add_instruction_set(avx512 -mavx2 -mfma -mf16c -mavx512f -mavx512bw -mavx512dq -mavx512vl
    BYTE_DOTS -mavx512vnni)
  if(TARGET weft_cpu_avx512)
    target_sources(weft_cpu_avx512 PRIVATE ${bfloat16_sources})
    set_property(SOURCE dense/bfloat16/dots.c PROPERTY COMPILE_OPTIONS -mavx512bf16)
    set_property(SOURCE dense/bfloat16/amx.c PROPERTY COMPILE_OPTIONS -mamx-tile -mamx-bf16)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  weft_add_instruction_set(neon BYTE_DOTS -march=armv8.2-a+dotprod)
else()
  weft_add_instruction_set(baseline)
endif()

foreach(name IN LISTS WEFT_INSTRUCTION_SETS)
  if(NOT TARGET weft_cpu_${name})
    message(FATAL_ERROR "WEFT_INSTRUCTION_SETS has \"${name}\", which ${CMAKE_SYSTEM_PROCESSOR} lacks")
  endif()
endforeach()
