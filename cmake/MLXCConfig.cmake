# Read by find_package(MLXC), which projects that were written for mlx-c call. It defines `mlxc`.

include(CMakeFindDependencyMacro)
find_dependency(weft CONFIG COMPONENTS mlxc HINTS "${CMAKE_CURRENT_LIST_DIR}/../weft")
if(NOT TARGET mlxc)
  add_library(mlxc INTERFACE IMPORTED)
  target_link_libraries(mlxc INTERFACE weft::mlxc)
endif()
set(MLXC_LIBRARY mlxc)
get_target_property(MLXC_INCLUDE_DIRS weft::mlxc INTERFACE_INCLUDE_DIRECTORIES)
