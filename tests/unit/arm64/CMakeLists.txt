# Builds and tests the arm64 unwinding code on this machine, whatever its processor.
set(root ${PROJECT_SOURCE_DIR})
set(fixtures ${CMAKE_CURRENT_BINARY_DIR})
set(link ${BPF_CLANG} --target=aarch64-linux-gnu -O2 -fPIC -shared -nostdlib -fuse-ld=lld)
add_custom_command(
  OUTPUT functions.so idioms.so
  COMMAND ${link} -mbranch-protection=standard -fasynchronous-unwind-tables -fno-jump-tables
          ${CMAKE_CURRENT_SOURCE_DIR}/functions.c -o functions.so
  COMMAND ${link} ${CMAKE_CURRENT_SOURCE_DIR}/idioms.s -o idioms.so
  DEPENDS functions.c idioms.s)
compile_bpf(sampler.bpf.o -DOCS_ARM64)

file(GLOB sources CONFIGURE_DEPENDS *_test.cpp ${root}/bpf/walker/*.cpp ${root}/symbolizer/elf/*.cpp
     ${root}/symbolizer/unwind/*.cpp ${root}/symbolizer/arch/*.cpp ${root}/symbolizer/arch/arm64/*.cpp)
add_executable(arm64_tests ${sources} ${root}/symbolizer/binary/unwind_table.cpp functions.so idioms.so sampler.bpf.o)
set_source_files_properties(sampler.bpf.o PROPERTIES HEADER_FILE_ONLY ON)
target_compile_definitions(arm64_tests PRIVATE OCS_ARM64 FIXTURES="${fixtures}")
target_compile_options(arm64_tests PRIVATE -O0 -U_FORTIFY_SOURCE)
get_target_property(libraries symbolizer_elf LINK_LIBRARIES)
target_link_libraries(arm64_tests PRIVATE ${libraries} catch_main)
