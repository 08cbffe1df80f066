# Fails if a header in INCLUDE declares an op that no row of PROGRAM covers, or that docs/ops.md
# does not list.

cmake_minimum_required(VERSION 3.21)

# Headers whose functions are not ops; unit tests check those.
set(other_headers array batches compile device dict dlpack error eval event grad graph io
    kernel memory nested nn optimizer params print profile scope system transform
    activation checkpoint initializer loss distributed schedule sequence)

execute_process(COMMAND ${PROGRAM} --ops OUTPUT_VARIABLE covered COMMAND_ERROR_IS_FATAL ANY)
string(REGEX REPLACE "[ \n]+" ";" covered "${covered}")

file(READ ${INCLUDE}/../../docs/ops.md manual)

file(GLOB headers ${INCLUDE}/*.h)
foreach(header IN LISTS headers)
  get_filename_component(topic ${header} NAME_WE)
  if(topic IN_LIST other_headers)
    continue()
  endif()
  file(READ ${header} text)
  string(REGEX MATCHALL "WF_API wf_(array|status) wf_[a-z0-9_]+" ops "${text}")
  list(TRANSFORM ops REPLACE "WF_API wf_[a-z]+ wf_" "")
  foreach(op IN LISTS ops)
    if(NOT manual MATCHES "`${op}`")
      message(SEND_ERROR "docs/ops.md does not list wf_${op}, from ${topic}.h")
    endif()
  endforeach()
  list(REMOVE_ITEM ops ${covered} quant_mode_from_name)
  foreach(op IN LISTS ops)
    message(SEND_ERROR "no row covers wf_${op}, from ${topic}.h")
  endforeach()
endforeach()
