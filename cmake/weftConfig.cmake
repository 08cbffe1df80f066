# Read by find_package(weft). It defines weft::weft, and weft::models and weft::mlxc if they were
# built, each with a twin that ends in _static. "models" and "mlxc" may be asked for as components.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/weftTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/weftKernels.cmake")

foreach(weft_component IN LISTS weft_FIND_COMPONENTS)
  if(TARGET weft::${weft_component})
    set(weft_${weft_component}_FOUND TRUE)
  elseif(weft_FIND_REQUIRED_${weft_component})
    set(weft_FOUND FALSE)
    set(weft_NOT_FOUND_MESSAGE "This installation of Weft has no '${weft_component}'.")
  endif()
endforeach()
