pkg_check_modules(elfutils REQUIRED IMPORTED_TARGET libelf libdw)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(ZLIB REQUIRED)
find_library(ZYDIS Zydis REQUIRED)

embed(schemas/components/rocq.json)
embed(schemas/components/ocaml-compiler.json)
embed(symbolizer/formats/flame_graph.js)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(symbolizer STATIC ${sources})
compile_by_folder(symbolizer)
target_link_libraries(symbolizer PUBLIC PkgConfig::elfutils fmt::fmt nlohmann_json::nlohmann_json
                                 PRIVATE ZLIB::ZLIB ${ZYDIS})
