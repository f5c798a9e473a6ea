#include "tests/fuzz/heap.h"

#include <rapidcheck.h>

#include <random>
#include <set>

#include "heap/dominators.h"
#include "tests/unit/catch.h"

namespace ocs {
namespace {

using Successors = std::vector<std::vector<heap::Node>>;

// Returns a random graph whose first `roots` nodes have no predecessors.
Successors random_graph(heap::Node roots) {
  Successors graph(roots + *rc::gen::inRange<heap::Node>(1, 40));
  for (auto& targets : graph) {
    for (int count = *rc::gen::inRange(0, 4); count > 0; count--)
      targets.push_back(
          *rc::gen::resize(100, rc::gen::inRange(roots, static_cast<heap::Node>(graph.size()))));
  }
  return graph;
}

std::set<heap::Node> reached_without(const Successors& graph, heap::Node roots,
                                     heap::Node removed) {
  std::set<heap::Node> reached;
  std::vector<heap::Node> pending;
  for (heap::Node root = 0; root < roots; root++) pending.push_back(root);
  while (!pending.empty()) {
    const heap::Node node = pending.back();
    pending.pop_back();
    if (node != removed && reached.insert(node).second)
      pending.insert(pending.end(), graph[node].begin(), graph[node].end());
  }
  return reached;
}

TEST_CASE("a node's dominators are those whose removal cuts it off") {
  CHECK(rc::check([] {
    constexpr heap::Node kRoots = 2;
    const Successors graph = random_graph(kRoots);
    heap::Edges edges;
    for (const auto& targets : graph) {
      edges.targets.insert(edges.targets.end(), targets.begin(), targets.end());
      edges.starts.push_back(edges.targets.size());
    }
    std::map<heap::Node, std::set<heap::Node>> dominators = {{heap::kNoDominator, {}}};
    for (const auto [node, nearest] : heap::find_dominators(edges, kRoots)) {
      dominators[node] = dominators.at(nearest);
      dominators[node].insert(node);
    }
    const auto reached = reached_without(graph, kRoots, heap::kNoDominator);
    RC_ASSERT(dominators.size() == reached.size() + 1);
    for (const heap::Node removed : reached) {
      const auto rest = reached_without(graph, kRoots, removed);
      for (const heap::Node node : reached)
        RC_ASSERT(dominators.at(node).contains(removed) == !rest.contains(node));
    }
  }));
}

TEST_CASE("a root has the bytes that would be freed without it, and nothing is counted twice") {
  CHECK(rc::check([] {
    constexpr heap::Node kRoots = 3;
    const Successors graph = random_graph(kRoots);
    // Every node of the graph becomes a heap block of four fields.
    const auto address_of = [](heap::Node node) { return fuzz::kHeapStart + 40ULL * node + 8; };
    std::vector<heap::Word> words;
    for (const auto& targets : graph) {
      words.push_back(4 << 10);
      for (std::size_t i = 0; i < 4; i++)
        words.push_back(i < targets.size() ? address_of(targets[i]) : 1);
    }
    const AddressRange range{fuzz::kHeapStart, fuzz::kHeapStart + 8 * words.size()};
    const heap::Memory memory{words, {{range, 0, true}}, {range}};
    heap::Program program;
    program.release = ocaml::release_of("4.13");
    heap::Runtime runtime;
    runtime.spaces = {range};
    std::vector<heap::Root> roots;
    for (heap::Node root = 0; root < kRoots; root++)
      roots.push_back({std::to_string(root), heap::Root::Rank::kStack, {{{address_of(root)}}}});
    heap::Blocks blocks(program, runtime, memory, true);
    const auto retainers = analyse(program, runtime, blocks, roots, {}, {}).retainers;

    std::map<std::string, std::uint64_t> totals;
    std::uint64_t all = 0;
    for (const heap::Retainer& retainer : retainers) {
      const heap::Retainer* top = &retainer;
      while (top->parent != UINT32_MAX) top = &retainers[top->parent];
      totals[top->name] += retainer.bytes;
      all += retainer.bytes;
    }
    RC_ASSERT(all == 40 * reached_without(graph, kRoots, heap::kNoDominator).size());
    for (heap::Node root = 0; root < kRoots; root++)
      RC_ASSERT(totals[std::to_string(root)] ==
                all - 40 * reached_without(graph, kRoots, root).size());
  }));
}

TEST_CASE("a chunk that is newer than the copy hides no other chunk of OCaml 4's heap") {
  // Every page is a mapping of its own. Page 0 has the runtime's variables, and each of the others
  // has one chunk of the major heap.
  constexpr std::size_t kChunks = 3;
  constexpr std::size_t kPageWords = 512;
  constexpr std::size_t kChunkBytes = 2048;
  const auto page = [](std::size_t index) { return fuzz::kHeapStart + 8 * kPageWords * index; };
  const auto chunk = [&](std::size_t index) { return page(index) + 1024; };
  heap::Program program;
  program.release = ocaml::release_of("4.13");
  program.state = page(0);
  program.first_chunk = page(0) + 8;
  program.ephemerons = page(0) + 16;

  std::vector<heap::Word> words(kPageWords * (kChunks + 1));
  const AddressRange all{page(0), page(kChunks + 1)};
  const heap::Memory process{words, {{all, 0, true}}, {all}};
  process.from(program.state)[0] = page(0) + 64;
  process.from(program.first_chunk)[0] = chunk(1);
  for (std::size_t i = 1; i <= kChunks; i++) {
    const std::span<heap::Word> head = process.from(chunk(i) - 8 * program.release->chunk_head);
    head[2] = kChunkBytes;
    head[3] = i == kChunks ? 0 : chunk(i + 1);
  }

  for (std::size_t newest = 1; newest <= kChunks; newest++) {
    CAPTURE(newest);
    heap::Memory copy{words, {}, {}};
    std::vector<Address> expected;
    for (std::size_t i = 0; i <= kChunks; i++) {
      if (i == newest) continue;
      copy.regions.push_back({{page(i), page(i + 1)}, kPageWords * i, true});
      if (i != 0) expected.push_back(chunk(i));
    }
    const heap::Runtime runtime = find_runtime(program, copy, std::cref(process));
    std::vector<Address> found;
    for (const AddressRange& space : runtime.spaces) found.push_back(space.start);
    CHECK(found == expected);
    CHECK(runtime.major_bytes == kChunks * kChunkBytes);
    CHECK_THROWS_AS(find_runtime(program, copy, std::cref(copy)), Error);
  }
}

TEST_CASE("a heap of arbitrary words is read or refused") {
  std::seed_seq seed = {1};
  std::mt19937 random(seed);
  std::uint64_t blocks = 0;
  constexpr int kRounds = 300;
  for (int round = 0; round < kRounds; round++) {
    std::vector<std::uint32_t> noise(8 + random() % 2000);
    std::ranges::generate(noise, std::ref(random));
    try {
      blocks += fuzz::read_heap(std::as_bytes(std::span(noise)), round % 2 == 0 ? "4.13" : "5.3",
                                round % 3 == 0);
    } catch (const Error&) {
      continue;
    }
  }
  CHECK(blocks > 5 * kRounds);
}

}  // namespace
}  // namespace ocs
