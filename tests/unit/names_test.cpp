#include <sstream>

#include "symbolizer/base/text.h"
#include "symbolizer/names/kernel_symbols.h"
#include "symbolizer/names/roles.h"
#include "symbolizer/ocaml/mangling.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

std::string demangled(std::string_view symbol, const ocaml::Units& units = {}) {
  const auto parts = ocaml::demangle(symbol, units);
  return parts ? parts->module + "|" + parts->name : "C";
}

TEST_CASE("symbols become source names") {
  CHECK(demangled("camlStdlib__List.map_123") == "Stdlib.List|map");
  CHECK(demangled("camlStdlib__List__map_123") == "Stdlib.List|map");
  CHECK(demangled("camlStdlib__list__map_123", {"Stdlib", "Stdlib__list"}) == "Stdlib.List|map");
  CHECK(demangled("camlDune__exe__Main__g_81", {"Dune__exe", "Dune__exe__Main"}) == "Main|g");
  CHECK(demangled("camlM__a__b_5", {"M"}) == "M|a__b");
  CHECK(demangled("camlM.f$27_349") == "M|f'");
  CHECK(demangled("camlM.$2b$21_270") == "M|(+!)");
  CHECK(demangled("camlM.$2b._429") == "M|(+.)");
  CHECK(demangled("camlM.sha_256_12") == "M|sha_256");
  CHECK(demangled("camlM.entry") == "M|entry");
  CHECK(demangled("camlM.fun_555") == "M|");
  CHECK(demangled("camlM__anon_fn$5bm$2eml$3a3$2c4$2d$2d9$5d_7") == "M|");
}

TEST_CASE("the runtime's symbols are not OCaml functions") {
  for (const char* symbol :
       {"caml_apply2", "caml_system__code_begin", "camlidl_free", "caml", "main"}) {
    CHECK(demangled(symbol, {"_system"}) == "C");
  }
}

TEST_CASE("collection lasts until a finaliser runs") {
  const Role collecting = role_under(Role::kRuntime, role_of("caml_empty_minor_heap", true));
  CHECK(category_of(role_under(collecting, role_of("caml_alloc_shr", true))) == Category::kMinorGc);
  CHECK(category_of(role_under(collecting, role_of("memmove", false))) == Category::kMinorGc);
  CHECK(category_of(role_under(collecting, role_of("caml_callback_exn", true))) ==
        Category::kRuntime);
  CHECK(category_of(role_under(role_of("caml_compare", true), role_of("", true))) ==
        Category::kRuntime);
  CHECK(category_of(role_under(role_of("caml_c_call", true), role_of("my_stub", true))) ==
        Category::kC);
}

TEST_CASE("only text is printable") {
  CHECK(printable("é€😀 \"\\") == "é€😀 \"\\");
  CHECK(printable("\x1b[0m\n\x7f") == "\\x1b[0m\\x0a\\x7f");
  CHECK(printable("\xc2\x9b") == "\\xc2\\x9b");
  CHECK(printable("\xc0\xaf\xed\xa0\x80\xe2\x82") == "\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82");
  CHECK(shell_quote("it's") == "'it'\\''s'");
}

TEST_CASE("kernel addresses are named unless they are hidden") {
  std::istringstream shown(
      "ffffffff81000100 t second\t[module]\nffffffff81000000 T first\nffffffff81000200 D data\n");
  const KernelSymbols symbols(shown);
  CHECK(symbols.name(0xffffffff810000ff) == "first");
  CHECK(symbols.name(0xffffffff81000208) == "second");
  CHECK(symbols.name(0xffffffffc0000000).empty());
  std::istringstream hidden("0000000000000000 T first\n");
  CHECK(KernelSymbols(hidden).name(0xffffffff81000000).empty());
}

}  // namespace
}  // namespace ocs
