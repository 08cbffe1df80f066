# Each unit/*_test.c is one cmocka program, linked statically so that it can reach internals.

find_package(cmocka CONFIG REQUIRED)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source IN LISTS unit_tests)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE weft_static ${CMOCKA_LIBRARIES} m)
  add_test(NAME ${name} COMMAND ${name})
endforeach()
