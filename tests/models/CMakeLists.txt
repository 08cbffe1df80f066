# Each *_test.c here is one cmocka program for libweft-models, which can reach its internals.

file(GLOB sources CONFIGURE_DEPENDS *_test.c)
foreach(source IN LISTS sources)
  weft_add_unit_test(${source} weft_models_static ${PROJECT_SOURCE_DIR}/models)
endforeach()
