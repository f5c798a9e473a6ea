add_executable(stepper stepper/main.cpp stepper/shadow_stack.cpp stepper/${PROCESSOR}.cpp)
target_link_libraries(stepper PRIVATE daemon_pipeline daemon_access)

if(OCSAMPLED_TESTS AND NOT CMAKE_CROSSCOMPILING)
  file(GLOB sources CONFIGURE_DEPENDS capture/*.cpp)
  add_executable(capture ${sources})
  target_link_libraries(capture PRIVATE cli_commands)

  # Real files for the parsers' tests to damage.
  set(plugin ${CMAKE_CURRENT_BINARY_DIR}/names.cmxs)
  add_custom_command(
    OUTPUT ${plugin}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/programs/names.ml .
    COMMAND ocamlopt -g -shared names.ml -o ${plugin}
    DEPENDS programs/names.ml)

  set(typed_tree ${CMAKE_CURRENT_BINARY_DIR}/type_features.cmt)
  add_custom_command(
    OUTPUT ${typed_tree}
    COMMAND ${CMAKE_COMMAND} -E copy ${CMAKE_CURRENT_SOURCE_DIR}/programs/type_features.ml .
    COMMAND ocamlopt -bin-annot -c type_features.ml
    DEPENDS programs/type_features.ml)

  find_package(Catch2 REQUIRED)
  find_library(RAPIDCHECK rapidcheck REQUIRED)
  if(TARGET Catch2::Catch2WithMain)
    add_library(catch_main INTERFACE)
    target_link_libraries(catch_main INTERFACE Catch2::Catch2WithMain)
  else()
    file(CONFIGURE OUTPUT catch_main.cpp CONTENT "#define CATCH_CONFIG_MAIN\n#include <catch2/catch.hpp>\n")
    add_library(catch_main STATIC ${CMAKE_CURRENT_BINARY_DIR}/catch_main.cpp)
    target_compile_options(catch_main PRIVATE -O0 -U_FORTIFY_SOURCE)
  endif()

  file(GLOB sources CONFIGURE_DEPENDS unit/*_test.cpp unit/${PROCESSOR}/*_test.cpp)
  list(FILTER sources EXCLUDE REGEX /unit/arm64/)
  add_executable(unit_tests ${sources})
  target_sources(unit_tests PRIVATE ${plugin} ${typed_tree})
  target_compile_definitions(unit_tests PRIVATE SAMPLE_PLUGIN="${plugin}" SAMPLE_CMT="${typed_tree}")
  # Their templates take minutes to optimise.
  target_compile_options(unit_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
  target_link_libraries(unit_tests PRIVATE daemon_drivers daemon_files daemon_snapshot daemon_history daemon_protocol symbolizer_formats heap catch_main ${RAPIDCHECK})
  add_subdirectory(unit/arm64)
endif()

if(OCSAMPLED_FUZZ)
  add_executable(fuzzer fuzz/fuzzer.cpp)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  target_link_libraries(fuzzer PRIVATE daemon_drivers daemon_files daemon_snapshot daemon_history daemon_protocol symbolizer_formats heap)
endif()
