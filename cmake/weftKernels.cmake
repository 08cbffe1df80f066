# Makes a mistake in a custom kernel fail the build of a target.
#
#   weft_check_kernels(TARGET FILES FILE... [OPTIONS WORD...] [DEPENDS FILE...])
#
# Each file goes through `weft kernel check` with the OPTIONS before TARGET is built, and again when
# it or one of DEPENDS, such as a --header, changes. Paths start from the current source folder.
function(weft_check_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "FILES;OPTIONS;DEPENDS")
  if(NOT TARGET ${target} OR NOT arg_FILES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR
            "Usage: weft_check_kernels(TARGET FILES FILE... [OPTIONS WORD...] [DEPENDS FILE...])")
  endif()
  set(stamps)
  foreach(file IN LISTS arg_FILES)
    get_filename_component(path "${file}" ABSOLUTE)
    string(MD5 name "${target};${path};${arg_OPTIONS}")
    set(stamp "${CMAKE_CURRENT_BINARY_DIR}/weft_kernel_${name}.checked")
    add_custom_command(
      OUTPUT "${stamp}"
      COMMAND weft::cli kernel check "${path}" ${arg_OPTIONS}
      COMMAND "${CMAKE_COMMAND}" -E touch "${stamp}"
      DEPENDS "${path}" weft::cli ${arg_DEPENDS}
      WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
      COMMENT "Checking a custom kernel"
      VERBATIM)
    list(APPEND stamps "${stamp}")
  endforeach()
  add_custom_target(weft_kernels_${name} DEPENDS ${stamps})
  add_dependencies(${target} weft_kernels_${name})
endfunction()
