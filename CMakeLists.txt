cmake_minimum_required(VERSION 3.21)
project(weft VERSION 0.1.0 LANGUAGES C DESCRIPTION "Arrays and machine learning in C")

option(WEFT_BUILD_MODELS "Build libweft-models" ON)
option(WEFT_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_BUILD_EXAMPLES "Build the examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})
option(WEFT_WERROR "Treat warnings as errors" OFF)
set(WEFT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_INSTALL_LIBDIR lib CACHE STRING "Where libraries are installed, beneath the prefix")
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
else()
  option(WEFT_INSTALL "Build and install all of Weft with the project around it" OFF)
  if(NOT WEFT_INSTALL)
    set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  add_compile_options($<$<CONFIG:>:-O2>)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

# Contraction is off so that fusing maps changes no bit; kernels that want FMA ask for it.
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -ffp-contract=off -fno-math-errno $<$<BOOL:${WEFT_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE)

if(WEFT_SANITIZE)
  add_compile_options(-fsanitize=${WEFT_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer
                      -g1)
  add_link_options(-fsanitize=${WEFT_SANITIZE})
endif()

# What a user needs, without the tests: the libraries, the command and the examples.
add_custom_target(weft_programs)

find_package(Threads REQUIRED)
include(cmake/libraries.cmake)
add_subdirectory(src)
if(WEFT_BUILD_MODELS)
  add_subdirectory(models)
endif()
add_subdirectory(cli)
include(cmake/install.cmake)

if(WEFT_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(WEFT_BUILD_EXAMPLES)
  add_subdirectory(examples)
  add_subdirectory(bench)
endif()
