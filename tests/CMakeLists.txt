if(OCSAMPLED_TESTS)
  add_executable(stepper stepper/main.cpp stepper/shadow_stack.cpp)
  target_link_libraries(stepper PRIVATE daemon_pipeline daemon_linux)

  # A real file for the parsers' tests to damage.
  set(plugin ${CMAKE_CURRENT_BINARY_DIR}/names.cmxs)
  add_custom_command(
    OUTPUT ${plugin}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/programs/names.ml .
    COMMAND ocamlopt -g -shared names.ml -o ${plugin}
    DEPENDS programs/names.ml)

  find_package(Catch2 REQUIRED)
  find_library(RAPIDCHECK rapidcheck REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS unit/*_test.cpp)
  add_executable(unit_tests ${sources})
  target_sources(unit_tests PRIVATE ${plugin})
  target_compile_definitions(unit_tests PRIVATE SAMPLE_PLUGIN="${plugin}")
  # Their templates take minutes to optimise.
  target_compile_options(unit_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
  target_link_libraries(unit_tests PRIVATE daemon_session daemon_protocol symbolizer_formats symbolizer_heap ${RAPIDCHECK})
  if(TARGET Catch2::Catch2WithMain)
    target_link_libraries(unit_tests PRIVATE Catch2::Catch2WithMain)
  else()
    file(CONFIGURE OUTPUT catch_main.cpp CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
    target_sources(unit_tests PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp)
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  endif()
endif()

if(OCSAMPLED_FUZZ)
  add_executable(fuzzer fuzz/fuzzer.cpp)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzzer PRIVATE daemon_session daemon_protocol symbolizer_formats symbolizer_heap)
endif()
