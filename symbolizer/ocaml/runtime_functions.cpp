#include "symbolizer/ocaml/runtime_functions.h"

#include "symbolizer/base/text.h"

namespace ocs::ocaml {

Role role_of(std::string_view symbol, bool in_ocaml_file) {
  if (!in_ocaml_file) return Role::kC;
  if (starts_with_any(symbol,
                      {"caml_apply", "caml_curry", "caml_tuplify", "caml_send", "caml_program"})) {
    return Role::kOCaml;
  }
  if (starts_with_any(symbol, {"caml_c_call", "caml_start_program", "caml_callback"}))
    return Role::kBridge;
  if (starts_with_any(symbol, {"caml_empty_minor_heap", "caml_oldify_", "caml_stw_empty_minor_heap",
                               "oldify_"})) {
    return Role::kMinorGc;
  }
  if (starts_with_any(
          symbol, {"caml_major_collection_slice", "caml_opportunistic_major_collection_slice",
                   "caml_finish_major_cycle", "caml_finish_marking", "caml_finish_sweeping",
                   "caml_darken_all_roots", "caml_sweep", "caml_compact_heap", "caml_cycle_heap",
                   "major_collection_slice", "stw_cycle_all_domains", "cycle_all_domains_callback",
                   "stw_finish_major_cycle", "caml_do_opportunistic_major_slice"})) {
    return Role::kMajorGc;
  }
  return symbol.starts_with("caml_") ? Role::kRuntime : Role::kHelper;
}

Activity activity_of(std::string_view symbol) {
  if (starts_with_any(
          symbol,
          {"caml_try_run_on_all_domains", "caml_try_empty_minor_heap_on_all_domains",
           "caml_empty_minor_heaps_once", "caml_handle_incoming_interrupts", "handle_incoming",
           "stw_handler", "stw_api_barrier", "stw_wait_for_running", "caml_wait_interrupt_",
           "caml_enter_global_barrier", "caml_global_barrier", "global_barrier_wait",
           "minor_gc_leave_barrier", "spin_on_header", "caml_plat_spin_", "caml_plat_barrier_",
           "caml_plat_latch_", "caml_plat_futex_w"})) {
    return Activity::kDomainSync;
  }
  if (starts_with_any(symbol, {"caml_compact_heap", "do_compaction", "compact_"}) &&
      !symbol.starts_with("caml_compact_heap_maybe")) {
    return Activity::kCompaction;
  }
  if (starts_with_any(symbol, {"mark", "do_some_marking", "ephe_mark", "caml_darken",
                               "caml_finish_marking", "redarken_chunk"})) {
    return Activity::kMarking;
  }
  if (starts_with_any(
          symbol, {"sweep_slice", "caml_sweep", "pool_sweep", "large_alloc_sweep", "ephe_sweep",
                   "caml_finish_sweeping", "bf_merge_block", "nf_merge_block", "ff_merge_block"})) {
    return Activity::kSweeping;
  }
  return Activity::kOther;
}

bool is_glue(std::string_view symbol) {
  const Role role = role_of(symbol, true);
  return role == Role::kOCaml || role == Role::kBridge;
}

bool applies_closure(std::string_view symbol) {
  return starts_with_any(symbol, {"caml_apply", "caml_send"});
}

bool is_partial_application(std::string_view symbol) { return symbol.starts_with("caml_curry"); }

bool unmarshals(std::string_view symbol) {
  return starts_with_any(symbol, {"caml_input_val", "input_val_from_block"});
}

bool runs_alarm(std::string_view function) { return function == "Stdlib.Gc.call_alarm"; }

bool takes_runtime_lock(std::string_view symbol) {
  return starts_with_any(symbol, {"caml_leave_blocking_section", "caml_thread_yield",
                                  "caml_thread_leave_blocking_section", "st_masterlock_acquire",
                                  "st_thread_yield", "thread_lock_acquire", "thread_yield"});
}

bool locks_channel(std::string_view symbol) {
  return starts_with_any(
      symbol, {"caml_channel_lock", "channel_mutex_lock", "caml_io_mutex_lock", "caml_ml_output",
               "caml_ml_input", "caml_ml_flush", "caml_output_value", "caml_input_value"});
}

bool moves_blocks(std::string_view symbol) {
  return symbol == "caml_empty_minor_heap" || symbol == "caml_empty_minor_heap_promote" ||
         symbol == "caml_compact_heap";
}

}  // namespace ocs::ocaml
