#include <sstream>

#include "symbolizer/base/text.h"
#include "symbolizer/ocaml/mangling.h"
#include "symbolizer/ocaml/runtime_functions.h"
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

// Returns the category and activity of a stack's leaf. A leading dot marks a C library function.
std::string kind_of(std::initializer_list<std::string_view> stack) {
  CallContext context;
  for (const std::string_view name : stack) {
    context = context.enter(ocaml::role_of(name, !name.starts_with('.')), ocaml::activity_of(name),
                            Activity::kOther);
  }
  return std::string(name_of(context.category())) + "/" + name_of(context.activity);
}

TEST_CASE("collection lasts until a finaliser runs") {
  CHECK(kind_of({"caml_empty_minor_heap", "caml_alloc_shr"}) == "Minor GC/Other");
  CHECK(kind_of({"caml_empty_minor_heap", ".memmove"}) == "Minor GC/Other");
  CHECK(kind_of({"caml_empty_minor_heap", "caml_callback_exn"}) == "Runtime/Other");
  CHECK(kind_of({"caml_compare", ""}) == "Runtime/Other");
  CHECK(kind_of({"caml_c_call", "my_stub"}) == "C/Other");
  CHECK(kind_of({"caml_c_call", "mark_my_words"}) == "C/Other");
  CHECK(kind_of({"caml_major_collection_slice", "sweep_slice", ".free"}) == "Major GC/Sweeping");
}

TEST_CASE("the work for which domains stop is not waiting") {
  const std::string_view stop = "caml_try_run_on_all_domains_with_spin_work";
  CHECK(kind_of({"caml_empty_minor_heaps_once", stop, "caml_gc_log"}) == "Runtime/Domain sync");
  // `caml_empty_minor_heaps_once` spins while another domain leads a collection.
  CHECK(kind_of({"caml_empty_minor_heaps_once", "caml_gc_log"}) == "Runtime/Domain sync");
  CHECK(kind_of({stop, "caml_plat_futex_wait", ".syscall"}) == "Runtime/Domain sync");
  CHECK(kind_of({stop, "", "caml_empty_minor_heap_promote"}) == "Minor GC/Other");
  CHECK(kind_of({"caml_finish_major_cycle", stop, ""}) == "Major GC/Other");
}

TEST_CASE("only text is printable") {
  CHECK(printable("é€😀 \"\\") == "é€😀 \"\\");
  CHECK(printable("\x1b[0m\n\x7f") == "\\x1b[0m\\x0a\\x7f");
  CHECK(printable("\xc2\x9b") == "\\xc2\\x9b");
  CHECK(printable("\xc0\xaf\xed\xa0\x80\xe2\x82") == "\\xc0\\xaf\\xed\\xa0\\x80\\xe2\\x82");
  CHECK(shell_quote("it's") == "'it'\\''s'");
}

}  // namespace
}  // namespace ocs
