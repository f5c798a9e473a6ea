cmake_minimum_required(VERSION 3.25)
project(ocsampled VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

option(OCSAMPLED_TESTS "Build the test programs" OFF)
option(OCSAMPLED_FUZZ "Build the libFuzzer targets (needs clang++)" OFF)
option(OCSAMPLED_FEW_UNITS "Compile each library as one unit" OFF)
set(OCSAMPLED_SANITIZE "" CACHE STRING "The argument of -fsanitize, such as address,undefined")

add_compile_options(-Wall -Wextra -Wconversion -Wsign-conversion -Wshadow)
add_compile_definitions(_GNU_SOURCE)
include_directories(${PROJECT_SOURCE_DIR})
if(OCSAMPLED_SANITIZE)
  add_compile_options(-fsanitize=${OCSAMPLED_SANITIZE} -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${OCSAMPLED_SANITIZE})
endif()
if(OCSAMPLED_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# Compiles each folder as one unit, which takes a third of the time, or with OCSAMPLED_FEW_UNITS the
# whole target, which does the same again for the linters. So within a target, names in anonymous
# namespaces must differ.
function(compile_by_folder target)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH group)
    cmake_path(GET group FILENAME group)
    if(OCSAMPLED_FEW_UNITS)
      set(group ${target})
    endif()
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP
                        UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
endfunction()

# Makes the text of dir/a-b.c the string embedded::a_b_c, in the header "embedded/a-b.c.h".
function(embed path)
  cmake_path(GET path FILENAME name)
  string(MAKE_C_IDENTIFIER ${name} identifier)
  file(READ ${PROJECT_SOURCE_DIR}/${path} text)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/embedded/${name}.h @ONLY CONTENT
       "namespace embedded { constexpr const char* @identifier@ = R\"embedded(@text@)embedded\"; }\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
endfunction()
include_directories(SYSTEM ${PROJECT_BINARY_DIR}/generated)

add_subdirectory(bpf)
add_subdirectory(symbolizer)
add_subdirectory(daemon)
add_subdirectory(packaging)
if(OCSAMPLED_TESTS OR OCSAMPLED_FUZZ)
  add_subdirectory(tests)
endif()
