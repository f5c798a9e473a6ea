find_package(CLI11 REQUIRED)
find_package(spdlog REQUIRED)
pkg_check_modules(system REQUIRED IMPORTED_TARGET
                  libcurl>=7.85 cpp-httplib libcap libseccomp libsystemd ncursesw sqlite3>=3.38)

embed(schemas/history.sql)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
add_library(daemon STATIC ${sources})
compile_by_folder(daemon)
target_link_libraries(daemon PUBLIC symbolizer host_walker
                             PRIVATE skeleton spdlog::spdlog PkgConfig::system Threads::Threads)
target_compile_definitions(daemon PUBLIC OCSAMPLED_VERSION="${PROJECT_VERSION}")

add_executable(ocsampled main.cpp)
target_link_libraries(ocsampled PRIVATE daemon CLI11::CLI11)
