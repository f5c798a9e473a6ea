#include "heap/snapshot.h"

#include <set>

#include "heap/attribution.h"
#include "heap/native/unreached.h"
#include "symbolizer/ocaml/runtime_functions.h"

namespace ocs::heap {
namespace {

constexpr std::size_t kMaxStackFunctions = 200;

std::vector<Root> find_roots(const Blocks& blocks, std::vector<Root> roots) {
  add_other_roots(blocks.program, blocks.runtime, blocks.memory, blocks.malloc_chunks, roots);
  return roots;
}

std::vector<SourceFrame> name_stack(const Program& program, std::span<const Address> calls) {
  std::vector<SourceFrame> stack;
  std::set<std::string> seen = {""};
  for (const Address call : calls) {
    SourceFrame frame = program.function_at(call);
    if (!ocaml::is_glue(frame.function) && seen.insert(frame.function).second)
      stack.push_back(std::move(frame));
    if (stack.size() == kMaxStackFunctions) break;
  }
  return stack;
}

std::uint64_t size_of_all(std::span<const AddressRange> ranges) {
  std::uint64_t bytes = 0;
  for (const AddressRange& range : ranges) bytes += range.size();
  return bytes;
}

}  // namespace

MarkedHeap::MarkedHeap(const Program& program, const Memory& memory, Runtime runtime)
    : blocks_(program, memory, std::move(runtime)),
      threads_(find_thread_roots(program, blocks_.runtime, memory)),
      roots_(find_roots(blocks_, std::exchange(threads_.roots, {}))),
      marks_(blocks_, roots_) {}

HeapSnapshot MarkedHeap::analyse(TypeFiles type_files) {
  const Runtime& runtime = blocks_.runtime;
  const SharedBlocks shared(marks_);
  Typer typer(blocks_, marks_, shared, roots_, std::move(type_files));
  typer.name_globals(roots_);
  RetainerTree tree(blocks_, typer.layouts());
  attribute_blocks(blocks_, marks_, shared, roots_, typer, tree);
  HeapSnapshot snapshot{.retainers = tree.finish(),
                        .stack = name_stack(blocks_.program, threads_.calls),
                        .heap_bytes = marks_.heap_bytes,
                        .lost_pointers = marks_.lost,
                        .major_bytes = size_of_all(runtime.chunks) + size_of_all(runtime.pools),
                        .minor_bytes = size_of_all(runtime.minor_heaps),
                        .types = typer.coverage()};
  // So far, only the buffers of reached blocks are known.
  for (const auto& [range, kind] : blocks_.buffers.all()) {
    if (kind == Buffer::Kind::kBigarray)
      snapshot.bigarray_bytes += blocks_.residency.bytes_in(range);
  }
  std::ranges::move(account_for_unreached(blocks_, marks_, tree.reached, threads_.fibers),
                    std::back_inserter(snapshot.retainers));
  return snapshot;
}

}  // namespace ocs::heap
