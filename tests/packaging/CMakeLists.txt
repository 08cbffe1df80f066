# A user's project. It finds an installed Weft or, given WEFT_REPOSITORY, fetches and builds it.

cmake_minimum_required(VERSION 3.21)
project(user LANGUAGES C)

if(WEFT_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(weft GIT_REPOSITORY ${WEFT_REPOSITORY} GIT_TAG ${WEFT_COMMIT})
  FetchContent_MakeAvailable(weft)
else()
  find_package(weft 0.1 REQUIRED COMPONENTS models mlxc)
  find_package(MLXC 0.7 REQUIRED)
endif()

function(add_program name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library})
endfunction()

foreach(kind "" _static)
  add_program(lenet${kind} lenet.c weft::weft${kind})
  add_program(models${kind} models.c weft::models${kind})
  add_program(mlx${kind} mlx.c weft::mlxc${kind})
endforeach()
add_program(mlx_by_its_own_name mlx.c mlxc)
weft_check_kernels(lenet FILES kernel.metal)
