# Builds SOURCE with rustc against LIBRARY, as PROGRAM, and runs it.

cmake_minimum_required(VERSION 3.21)

find_program(rustc rustc)
if(NOT rustc)
  message("skipped: there is no rustc")
  return()
endif()
get_filename_component(folder ${LIBRARY} DIRECTORY)
execute_process(COMMAND ${rustc} --edition 2021 -L ${folder} -C link-arg=-Wl,-rpath,${folder}
                        -o ${PROGRAM} ${SOURCE} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND ${PROGRAM} COMMAND_ERROR_IS_FATAL ANY)
