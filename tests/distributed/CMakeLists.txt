# Tests of several processes. The first two programs also run as one, with no launcher.

foreach(name collectives_test parallel_training_test)
  weft_add_unit_test(${name}.c weft)
endforeach()
add_executable(deserter deserter.c)
target_link_libraries(deserter PRIVATE weft)

# Sanitizers would report on Open MPI itself.
if(CMAKE_CROSSCOMPILING OR WEFT_SANITIZE)
  return()
endif()

# Usage: add_job(NAME LABEL SCRIPT ARGUMENT...)
function(add_job name label script)
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script}.sh ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS ${label} SKIP_RETURN_CODE 77)
  if(--fails IN_LIST ARGN)
    set_tests_properties(${name} PROPERTIES ENVIRONMENT JOB_SECONDS=60
                         PASS_REGULAR_EXPRESSION "rank 1 deserts.*the job has failed")
  endif()
endfunction()

add_executable(own_mpi_test own_mpi_test.c)
target_include_directories(own_mpi_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(own_mpi_test PRIVATE weft ${CMOCKA_LIBRARIES} ${CMAKE_DL_LIBS} m)
add_job(a_program_starts_and_ends_mpi_itself unit launch 2 $<TARGET_FILE:own_mpi_test>)
add_job(mpi_for_one_thread_is_refused slow launch 2 $<TARGET_FILE:own_mpi_test> funneled)

set(collectives $<TARGET_FILE:collectives_test>)
set(training $<TARGET_FILE:parallel_training_test>)
add_job(collectives_on_3_ranks unit launch 3 ${collectives})
add_job(large_collectives_on_2_ranks slow launch 2 ${collectives} large)
add_job(training_on_2_ranks slow launch 2 ${training})
add_job(training_on_4_ranks unit launch 4 ${training})
foreach(size 2 4)
  add_job(training_on_${size}_ranks_in_two_namespaces slow namespaces ${size} ${training})
endforeach()

foreach(how kill fail succeed)
  foreach(when init sum split part send recv)
    set(label slow)
    if("${how} ${when}" MATCHES "(kill|succeed) sum")
      set(label unit)
    endif()
    add_job(a_job_fails_if_a_rank_ends_by_${how}_before_${when} ${label} launch --fails 2
            $<TARGET_FILE:deserter> ${how} ${when})
  endforeach()
  add_job(a_job_in_two_namespaces_fails_if_a_rank_ends_by_${how} slow namespaces --fails 2
          $<TARGET_FILE:deserter> ${how} sum)
endforeach()

if(TARGET mlxc)
  add_executable(mlxc_distributed_test ../mlx-c/distributed_test.c)
  target_include_directories(mlxc_distributed_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(mlxc_distributed_test PRIVATE mlxc ${CMOCKA_LIBRARIES} Threads::Threads m)
  add_job(mlxc_on_2_ranks unit launch 2 -x WEFT_DEVICE=cpu $<TARGET_FILE:mlxc_distributed_test>)
endif()
