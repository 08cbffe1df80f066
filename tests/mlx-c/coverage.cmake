# Fails unless each of LIBRARIES exports just what the headers in INCLUDE declare, and PROGRAMS call
# all of that but the ops, for which tests/python/test_mlxc.py does the same.

cmake_minimum_required(VERSION 3.21)

function(find_symbols result)
  execute_process(COMMAND ${NM} --dynamic --portability ${ARGN} OUTPUT_VARIABLE text
                  COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[A-Za-z0-9_]+ [A-Z] " names "${text}")
  list(TRANSFORM names REPLACE " .*" "")
  set(${result} ${names} PARENT_SCOPE)
endfunction()

function(expect_all names among complaint)
  list(REMOVE_ITEM names ${among})
  if(names)
    message(SEND_ERROR "${complaint}: ${names}")
  endif()
endfunction()

file(GLOB headers ${INCLUDE}/mlx/c/*.h)
foreach(header IN LISTS headers)
  file(READ ${header} text)
  string(REGEX REPLACE "(//|#)[^\n]*" "" text "${text}")
  string(REGEX MATCHALL "_?mlx_[a-z0-9_]+\\(" names "${text}")
  list(APPEND declared ${names})
  if(header MATCHES "/(ops|fft|linalg|random|fast)\\.h$")
    string(REGEX MATCHALL "mlx_[a-z0-9_]+\\([ \n]*mlx_[a-z_]*array \\*res" names "${text}")
    list(APPEND ops ${names})
  endif()
endforeach()
list(TRANSFORM declared REPLACE "\\(.*" "")
list(TRANSFORM ops REPLACE "\\(.*" "")

foreach(library IN LISTS LIBRARIES)
  find_symbols(exported --defined-only ${library})
  expect_all("${declared}" "${exported}" "${library} lacks")
  expect_all("${exported}" "${declared}" "${library} exports what no header declares")
endforeach()

find_symbols(called --undefined-only ${PROGRAMS})
expect_all("${declared}" "${called};${ops}" "no test calls")
