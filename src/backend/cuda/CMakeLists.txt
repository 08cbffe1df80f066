# The CUDA back end. It loads NVIDIA's libraries at run time, so it builds without the toolkit.

# Each kernel.cu becomes kernel.inc, a list of bytes that a C file includes.
file(GLOB kernels CONFIGURE_DEPENDS *.cu)
foreach(kernel IN LISTS kernels)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel})
  get_filename_component(name ${kernel} NAME_WE)
  file(READ ${kernel} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "${bytes}\n")
endforeach()

file(GLOB sources CONFIGURE_DEPENDS *.c)
weft_add_objects(weft_cuda ${sources})
target_include_directories(weft_cuda PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

# Where the toolkit's headers exist, compiling this checks api.h against them.
if(WEFT_BUILD_TESTS AND NOT CMAKE_CROSSCOMPILING)
  find_path(WEFT_CUDA_HEADERS cublasLt.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
  if(EXISTS ${WEFT_CUDA_HEADERS}/cuda.h AND EXISTS ${WEFT_CUDA_HEADERS}/nvrtc.h)
    add_library(cuda_api_check OBJECT ${PROJECT_SOURCE_DIR}/tests/cuda/api_check.c)
    target_link_libraries(cuda_api_check PRIVATE weft_settings)
    target_include_directories(cuda_api_check SYSTEM PRIVATE ${WEFT_CUDA_HEADERS})
  endif()
endif()
