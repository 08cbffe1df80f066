# The conformance table. Every C file here is part of it, so a new file of rows needs no entry.

file(GLOB sources CONFIGURE_DEPENDS *.c reference/*.c programs/*.c)
file(GLOB rows CONFIGURE_DEPENDS rows/*.c)
add_executable(conformance ${sources} ${rows})
target_include_directories(conformance PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(conformance PRIVATE weft_static m)

# A row's functions have fixed signatures, and a row leaves out what it does not need.
set_source_files_properties(${rows} PROPERTIES
                            COMPILE_OPTIONS "-Wno-unused-parameter;-Wno-missing-field-initializers")

set(WEFT_CONFORMANCE_FLAGS "" CACHE STRING "Arguments for the conformance tests, such as --quick")

function(add_conformance_test name environment)
  add_test(NAME conformance_${name} COMMAND conformance ${WEFT_CONFORMANCE_FLAGS} ${ARGN})
  set_tests_properties(conformance_${name} PROPERTIES ENVIRONMENT "${environment}"
                       SKIP_RETURN_CODE 77 LABELS conformance)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(instruction_sets neon)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(instruction_sets baseline avx2 avx512)
else()
  set(instruction_sets baseline)
endif()

# The whole table on the processor's best instruction set. The others get a sample, and the whole
# table among the slow tests.
add_conformance_test(cpu "WEFT_DEVICE=cpu")
set_tests_properties(conformance_cpu PROPERTIES COST 1000)
if(WEFT_INSTRUCTION_SETS)
  set(instruction_sets ${WEFT_INSTRUCTION_SETS})
endif()
foreach(isa IN LISTS instruction_sets)
  add_conformance_test(${isa}_quick "WEFT_DEVICE=cpu;WEFT_ISA=${isa}" --quick)
  set_tests_properties(conformance_${isa}_quick PROPERTIES LABELS "conformance;unit")
  add_conformance_test(${isa} "WEFT_DEVICE=cpu;WEFT_ISA=${isa}")
  set_tests_properties(conformance_${isa} PROPERTIES LABELS "conformance;slow")
endforeach()
if(avx512 IN_LIST instruction_sets)
  # These two differ from avx512 only in their products of bfloat16.
  foreach(isa avx512bf16 amx)
    add_conformance_test(${isa} "WEFT_DEVICE=cpu;WEFT_ISA=${isa}" matmul/squares)
  endforeach()
endif()
add_conformance_test(cuda "WEFT_DEVICE=cuda")

# Without a GPU these run on lavapipe, where LLVM takes most of the time, and a quarter less with its
# optimiser off. The weak device lacks all that Weft can do without.
set(vulkan "WEFT_DEVICE=vulkan;WEFT_VULKAN_VALIDATE=1")
set(hasty "${vulkan};GALLIVM_PERF=nopt")
string(JOIN "," weak "WEFT_VULKAN_MASK=storageBuffer8BitAccess" shaderBufferInt64Atomics
       subgroupShuffle shaderIntegerDotProduct floatControls mappedMemory
       maxComputeWorkGroupCount=3 maxComputeWorkGroupInvocations=256)
add_conformance_test(vulkan_glance "${hasty}" --glance)
add_conformance_test(vulkan_weak_glance "${hasty};${weak}" --glance --seed 1)
add_conformance_test(vulkan_weak_few "${hasty};${weak}" "bitwise_xor values uint8 row-major"
                     "multiply values bfloat16 row-major"
                     "broadcast_to values float32 row-major" "logsumexp values float16 row-major"
                     "rule/state survives")
add_conformance_test(vulkan_squares "${hasty};WEFT_VULKAN_MASK=emulatedMatrices" --glance "in squares")
set_tests_properties(conformance_vulkan_glance PROPERTIES COST 1000)
set_tests_properties(conformance_vulkan_weak_glance PROPERTIES LABELS "conformance;slow")
# The whole table goes in parts, since lavapipe keeps about a megabyte for each case.
foreach(part RANGE 7)
  add_conformance_test(vulkan_${part} "${hasty}" --shard ${part}/8)
  set_tests_properties(conformance_vulkan_${part} PROPERTIES LABELS "conformance;slow")
endforeach()

if(NOT CMAKE_CROSSCOMPILING)
  add_test(NAME conformance_covers_every_op
           COMMAND ${CMAKE_COMMAND} -DPROGRAM=$<TARGET_FILE:conformance>
                   -DINCLUDE=${PROJECT_SOURCE_DIR}/include/weft
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/coverage.cmake)
endif()
