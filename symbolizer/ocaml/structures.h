// The layout of the runtime's C structures that are the same in every release that has them.
// Offsets and sizes are in words. releases.h has those that differ, and bpf/abi/ocaml5.h those that
// the BPF programs read too.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "bpf/abi/ocaml5.h"

namespace ocs::ocaml {

// From 5.3 on, the runtime mallocs its tables of domains and of threads, with at most this size.
constexpr std::size_t kMaxDomainTableWords = 8192;
// Each has a pointer to the main domain's state, or to one of its threads, among its first words.
constexpr std::size_t kDomainTableHeadWords = 8;

// Each thread of a domain has a thread-local pointer to its struct dom_internal. That has the
// domain's Caml_state among its first words, and then the locks on which only the runtime waits.
constexpr std::size_t kDomainRecordHeadWords = 3;
constexpr std::size_t kDomainRecordWords = 36;

// OCaml 5's struct caml_heap_state is one domain's part of the major heap. It points back to the
// domain's Caml_state, and counts the words in pools and in large blocks.
constexpr std::size_t kSharedHeapDomain = 131;
constexpr std::size_t kSharedHeapPoolWords = kSharedHeapDomain + 1;
constexpr std::size_t kSharedHeapLargeWords = kSharedHeapDomain + 6;

// A caml_heap_state starts with the heads of its lists of pools, and then of large blocks.
constexpr std::size_t kSharedHeapPoolLists = 128;
constexpr std::size_t kSharedHeapLargeLists = 2;

// OCaml 5 keeps small blocks in pools. A pool that is free, or whose domain has ended, has no
// owner.
constexpr std::size_t kPoolWords = 4096;
constexpr std::size_t kPoolNext = 0;
constexpr std::size_t kPoolOwner = 2;
constexpr std::size_t kPoolSizeClass = 3;
constexpr std::size_t kMaxPooledWords = 128;
// A larger block comes from malloc, with a struct large_alloc before its header.
constexpr std::size_t kLargeNext = 1;
constexpr std::size_t kLargeHeadWords = 2;

// OCaml 5's caml_global_heap_state has the header colour that now means garbage at this offset.
constexpr std::size_t kGarbageColourField = 2;

// OCaml 5's struct caml_intern_state counts the blocks that it has unmarshalled, and lists them.
constexpr std::size_t kInternCount = 2;
constexpr std::size_t kInternTable = 3;

// OCaml 5's struct caml_ephe_info has two lists of ephemerons, `todo` and `live`.
constexpr std::array<std::size_t, 2> kEphemeronLists = {0, 1};

// OCaml 4's heap_chunk_head precedes each chunk of the major heap, and has its size in bytes.
constexpr std::size_t kChunkSize = 2;
constexpr std::size_t kChunkNext = 3;

// The Thread library's struct caml_thread_struct has the thread's Thread.t, the links of a ring of
// threads, and in OCaml 5 the 32-bit index of its domain.
constexpr std::size_t kThreadDescriptor = 0;
constexpr std::size_t kThreadNext = 1;
constexpr std::size_t kThreadPrevious = 2;
constexpr std::size_t kThreadDomainIndex = 3;

// A Thread.t is a record of three fields, one of which is the thread's id as an OCaml integer.
constexpr std::size_t kThreadDescriptorSize = 3;
constexpr std::size_t kThreadDescriptorId = 0;

// OCaml 4's struct caml_context, in which a callback from C saves the link to older OCaml frames.
// Caml_state and a suspended thread also keep the return address right after the stack pointer.
constexpr std::size_t kContextStackPointer = 0;
constexpr std::size_t kContextReturnAddress = 1;
constexpr std::size_t kContextRegisters = 2;
// A caml_context is this far above the stack pointer at a callback's return into the runtime.
constexpr std::size_t kCallbackLink = 2;

// In OCaml 5, a callback from C pushes four words on the fiber, between its own frames and the
// older ones. One of them is the older frames' gc_regs.
constexpr std::size_t kFiberCallbackWords = 4;
constexpr std::size_t kFiberCallbackRegisters = 3;

// OCaml 5's struct c_stack_link, on a thread's C stack, points to the fiber that has called C code.
constexpr std::size_t kCStackLinkFiber = 0;

// A fiber's struct stack_handler has the closures that handle a value, an exception and an effect.
constexpr std::array<std::size_t, 3> kHandlerClosures = {0, 1, 2};

// A struct finalisable is a table of finalisers, whose entries up to `old` are for promoted values
// and up to `young` are in use. Its capacity starts at 30, and doubles.
constexpr std::size_t kFinalisersTable = 0;
constexpr std::size_t kFinalisersOld = 1;
constexpr std::size_t kFinalisersYoung = 2;
constexpr std::size_t kFinalisersCapacity = 3;
constexpr std::size_t kFirstFinalisersCapacity = 30;
// An entry of such a table is a struct final.
constexpr std::size_t kFinaliserClosure = 0;
constexpr std::size_t kFinaliserValue = 1;
constexpr std::size_t kFinaliserWords = 3;
// Finalisers that are due to run are in a list of batches, each with a 32-bit count of entries.
constexpr std::size_t kDueBatchNext = 0;
constexpr std::size_t kDueBatchCount = 1;
constexpr std::size_t kDueBatchEntries = 2;
// OCaml 5's struct caml_final_info has the tables of Gc.finalise and Gc.finalise_last, and that
// list.
constexpr std::size_t kFinalInfoFirst = 0;
constexpr std::size_t kFinalInfoLast = 5;
constexpr std::size_t kFinalInfoDue = 10;

// A struct caml__roots_block links to the next, and has up to five tables of a C function's roots.
constexpr std::size_t kLocalRootsNext = 0;
constexpr std::size_t kMaxLocalRootTables = 5;

// The runtime keeps the global roots that C code registers in three skip lists, keyed by each
// root's address. The first list's symbol also identifies the file that has the runtime.
constexpr std::array<std::string_view, 3> kGlobalRootSymbols = {
    "caml_global_roots", "caml_global_roots_old", "caml_global_roots_young"};
constexpr std::size_t kSkipListFirst = 0;
constexpr std::size_t kSkipCellKey = 0;
constexpr std::size_t kSkipCellNext = 2;

// The file that defines this symbol has the C part of the Thread library.
constexpr std::string_view kThreadLibrarySymbol = "caml_thread_initialize";
// OCaml 4 keeps its state, its list of heap chunks and its list of ephemerons in these variables.
// These two symbols are marshalled lists of the units that were linked, with their digests.
constexpr std::string_view kGlobalsMapSymbol = "caml_globals_map";
constexpr std::string_view kPluginHeaderSymbol = "caml_plugin_header";
constexpr std::string_view kStateSymbol = "Caml_state";
constexpr std::string_view kFirstChunkSymbol = "caml_heap_start";
constexpr std::string_view kEphemeronListSymbol = "caml_ephe_list_head";
// C code adds roots of its own through this function pointer. Each hook calls the one before it.
constexpr std::string_view kRootsHookSymbol = "caml_scan_roots_hook";
constexpr std::string_view kMemprofRootsSymbol = "caml_memprof_do_roots";  // Only OCaml 4 has it.

// A thread calls these functions at the end of each minor collection, as it comes back from a
// blocking call, to call C code that may allocate, and to compact the heap.
constexpr std::string_view kAfterCollectionSymbol = "caml_final_empty_young";
constexpr std::string_view kAfterBlockingSymbol = "caml_leave_blocking_section";
constexpr std::string_view kCCallSymbol = "caml_c_call";
constexpr std::string_view kCompactionSymbol = "caml_compact_heap";
// The functions that promote blocks have this in their names.
constexpr std::string_view kPromotionInfix = "oldify_";

}  // namespace ocs::ocaml
