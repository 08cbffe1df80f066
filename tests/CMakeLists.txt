# Each unit/*_test.c is one cmocka program, linked statically so that it can reach internals.

find_package(cmocka CONFIG QUIET)
if(cmocka_FOUND)
  file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
  add_subdirectory(faults)
else()
  add_test(NAME unit_tests_need_cmocka COMMAND ${CMAKE_COMMAND} -E false)
  set_tests_properties(unit_tests_need_cmocka PROPERTIES SKIP_RETURN_CODE 1)
endif()

foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE weft_static ${CMOCKA_LIBRARIES} m)
  target_compile_definitions(${name} PRIVATE WEFT_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS unit SKIP_RETURN_CODE 77)
endforeach()

add_subdirectory(conformance)
