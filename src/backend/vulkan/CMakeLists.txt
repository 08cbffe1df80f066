# The Vulkan back end. The loader is found at run time, and so is the module that holds glslang, so
# libweft links to neither.

find_path(WEFT_VULKAN_HEADERS vulkan/vulkan_core.h)
find_path(WEFT_GLSLANG_HEADERS glslang/Public/resource_limits_c.h)

# Which archives glslang is split into depends on its version.
set(archives)
foreach(name glslang MachineIndependent GenericCodeGen OSDependent OGLCompiler SPIRV
             glslang-default-resource-limits SPIRV-Tools-opt SPIRV-Tools)
  find_library(WEFT_ARCHIVE_${name} lib${name}.a)
  mark_as_advanced(WEFT_ARCHIVE_${name})
  if(WEFT_ARCHIVE_${name})
    list(APPEND archives ${WEFT_ARCHIVE_${name}})
  endif()
endforeach()

if(NOT (WEFT_VULKAN_HEADERS AND WEFT_GLSLANG_HEADERS AND WEFT_ARCHIVE_glslang
        AND WEFT_ARCHIVE_SPIRV-Tools))
  message(STATUS "Building without Vulkan, which needs libvulkan-dev, glslang-dev and spirv-tools")
  weft_add_objects(weft_vulkan absent.c)
  return()
endif()

# glslang is C++. Naming its run-time library by file spares the build a C++ compiler.
add_library(weft_glsl MODULE glsl_module.c)
target_include_directories(weft_glsl SYSTEM PRIVATE ${WEFT_GLSLANG_HEADERS})
target_link_libraries(weft_glsl PRIVATE weft_settings -Wl,--start-group ${archives} -Wl,--end-group
                                        -l:libstdc++.so.6 Threads::Threads m)
target_link_options(weft_glsl PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)
set_target_properties(weft_glsl PROPERTIES OUTPUT_NAME weft-glsl)
add_dependencies(weft weft_glsl)
add_dependencies(weft_static weft_glsl)

install(TARGETS weft_glsl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})

weft_add_objects(weft_vulkan abilities.c adapter.c backend.c batch.c compiler.c device.c driver.c executable.c
                 mask.c memory.c pipeline.c queue.c timer.c transfer.c waves.c)
target_include_directories(weft_vulkan SYSTEM PRIVATE ${WEFT_VULKAN_HEADERS})
