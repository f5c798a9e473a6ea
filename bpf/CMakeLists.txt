# Compiles the BPF programs, and generates the libbpf skeleton through which the daemon loads them.
find_program(BPF_CLANG clang REQUIRED)
# Ubuntu's /usr/sbin/bpftool is a script that works only if tools for the running kernel are installed.
file(GLOB ubuntu_tools /usr/lib/linux-tools/*)
find_program(BPFTOOL bpftool HINTS ${ubuntu_tools} PATHS /usr/sbin /sbin REQUIRED)

# compile_bpf(OBJECT [FLAG...]) compiles all the BPF programs into OBJECT, with extra clang flags.
function(compile_bpf object)
  cmake_path(ABSOLUTE_PATH object BASE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  set(source ${PROJECT_SOURCE_DIR}/bpf/programs/sampler.bpf.c)
  set(flags -target bpf -mcpu=v3 -O2 -g -Wall -Wextra -Wno-unused-parameter ${ARGN}
      $<$<BOOL:${CMAKE_COMPILE_WARNING_AS_ERROR}>:-Werror>
      -I${PROJECT_SOURCE_DIR} -idirafter /usr/include/${CMAKE_LIBRARY_ARCHITECTURE})
  list(TRANSFORM libbpf_INCLUDE_DIRS PREPEND -idirafter OUTPUT_VARIABLE libbpf_includes)
  add_custom_command(
    OUTPUT ${object}
    COMMAND ${BPF_CLANG} ${flags} ${libbpf_includes} -MD -MF ${object}.d -MT ${object} -c ${source} -o ${object}.full
    # Linking with bpftool drops the object's DWARF and keeps its BTF.
    COMMAND ${BPFTOOL} gen object ${object} ${object}.full
    DEPENDS ${source} bpf_programs
    DEPFILE ${object}.d
    COMMAND_EXPAND_LISTS)
endfunction()

set(object ${CMAKE_CURRENT_BINARY_DIR}/sampler.bpf.o)
set(skeleton ${CMAKE_CURRENT_BINARY_DIR}/generated/sampler.skel.h)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/generated)
compile_bpf(${object} ${PROCESSOR_FLAGS})
add_custom_command(
  OUTPUT ${skeleton}
  COMMAND ${BPFTOOL} gen skeleton ${object} name sampler_bpf > ${skeleton}
  DEPENDS ${object})

add_library(skeleton INTERFACE ${skeleton})
target_include_directories(skeleton SYSTEM INTERFACE ${CMAKE_CURRENT_BINARY_DIR}/generated)
target_link_libraries(skeleton INTERFACE PkgConfig::libbpf)
