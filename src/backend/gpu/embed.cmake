# Writes OUTPUT, a C file that holds each file of FOLDER as a string named <PREFIX>_<name>_text.

file(GLOB files ${FOLDER}/*.kernel)
set(code "")
foreach(file IN LISTS files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND code "const char ${PREFIX}_${name}_text[] = {${bytes}0};\n")
endforeach()
file(WRITE ${OUTPUT} "${code}")
