# Fails if a header in INCLUDE declares an op that no row of PROGRAM covers.

cmake_minimum_required(VERSION 3.21)

# Headers whose functions are not ops; unit tests check those.
set(other_headers array batches dict dlpack nested error grad transform io nn optimizer params scope)

execute_process(COMMAND ${PROGRAM} --ops OUTPUT_VARIABLE covered COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[ \n]+" ";" covered "${covered}")

file(GLOB headers ${INCLUDE}/*.h)
foreach(header IN LISTS headers)
  get_filename_component(topic ${header} NAME_WE)
  if(topic IN_LIST other_headers)
    continue()
  endif()
  file(READ ${header} text)
  string(REGEX MATCHALL "WF_API wf_array wf_[a-z0-9_]+" ops "${text}")
  list(TRANSFORM ops REPLACE "WF_API wf_array wf_" "")
  list(REMOVE_ITEM ops ${covered})
  foreach(op IN LISTS ops)
    message(SEND_ERROR "no row covers wf_${op}, from ${topic}.h")
  endforeach()
endforeach()
