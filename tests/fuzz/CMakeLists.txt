# fuzz_test holds every file of targets/. With WEFT_FUZZ, each is also a program of libFuzzer's.

file(GLOB targets CONFIGURE_DEPENDS targets/*.c)
weft_add_unit_test(fuzz_test.c weft_models_static ${PROJECT_SOURCE_DIR}/models)
target_sources(fuzz_test PRIVATE fuzz.c ${targets})
set_property(TEST fuzz_test PROPERTY ENVIRONMENT WEFT_DEVICE=cpu HF_HUB_OFFLINE=1)

if(WEFT_FUZZ)
  foreach(source IN LISTS targets)
    get_filename_component(name ${source} NAME_WE)
    add_executable(fuzz_${name} ${source} fuzz.c)
    foreach(property INCLUDE_DIRECTORIES COMPILE_DEFINITIONS LINK_LIBRARIES)
      get_target_property(value fuzz_test ${property})
      set_property(TARGET fuzz_${name} PROPERTY ${property} ${value})
    endforeach()
    target_compile_definitions(fuzz_${name} PRIVATE WEFT_LIBFUZZER)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()
