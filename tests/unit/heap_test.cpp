#include "tests/fuzz/heap.h"

#include <rapidcheck.h>

#include <random>
#include <set>

#include "daemon/snapshot/peak_schedule.h"
#include "heap/attribution.h"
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
    const heap::Memory memory = fuzz::memory_of(words);
    heap::Program program;
    program.release = ocaml::release_of("4.13");
    heap::Runtime runtime;
    runtime.spaces = runtime.chunks = {memory.regions[0].range};
    std::vector<heap::Root> roots;
    for (heap::Node root = 0; root < kRoots; root++)
      roots.push_back({{std::to_string(root)}, heap::Root::Rank::kStack, {address_of(root)}});
    heap::Blocks blocks(program, memory, runtime);
    const heap::Marks marks(blocks, roots);
    heap::RetainerTree tree(blocks);
    attribute_blocks(blocks, marks, roots, tree);
    const std::vector<heap::Retainer> retainers = tree.finish();

    std::map<std::string, std::uint64_t> totals;
    std::uint64_t all = 0;
    for (const heap::Retainer& retainer : retainers) {
      const heap::Retainer* top = &retainer;
      while (top->parent != UINT32_MAX) top = &retainers[top->parent];
      totals[top->label.function] += retainer.sizes.retained;
      all += retainer.sizes.retained;
    }
    RC_ASSERT(all == 40 * reached_without(graph, kRoots, heap::kNoDominator).size());
    for (heap::Node root = 0; root < kRoots; root++)
      RC_ASSERT(totals[std::to_string(root)] ==
                all - 40 * reached_without(graph, kRoots, root).size());
  }));
}

TEST_CASE("a block that a minor collection has half promoted keeps all its fields") {
  const auto address = [](std::size_t word) { return fuzz::kHeapStart + 8 * word; };
  const auto header = [](std::uint64_t size) { return ocaml::Header::of(size, 0).bits; };
  heap::Program program;
  program.release = ocaml::release_of("4.13");
  std::vector<heap::Word> words(300);
  words[program.release->state.young_pointer] = address(100);
  // The minor heap has a promoted block of three fields, and the two blocks that it points to.
  std::ranges::copy(std::array<heap::Word, 8>{0, address(201), address(105), address(107),
                                              header(1), 1, header(1), 1},
                    words.begin() + 100);
  // The copy has its field 0, the collector's link, and a stale word.
  std::ranges::copy(std::array<heap::Word, 4>{header(3), 1, 0, address(250)}, words.begin() + 200);
  const heap::Memory memory = fuzz::memory_of(words);
  const AddressRange young{address(100), address(108)};
  const AddressRange old{address(200), address(300)};
  const heap::Runtime runtime{{{address(0)}}, {young, old}, {young}, {old}, {}, {}};

  REQUIRE(finish_promotion(program, runtime, memory));
  heap::Blocks blocks(program, memory, runtime);
  std::vector<heap::Root> roots = {
      {{"root"}, heap::Root::Rank::kGlobal, {address(101), address(201)}}};
  const heap::Marks marks(blocks, roots);
  CHECK(marks.heap_bytes == 8 * (4 + 2 + 2));
  CHECK(marks.lost == 0);
}

TEST_CASE("a growing heap is caught near its peak, wherever that is, for a bounded cost") {
  for (std::uint64_t peak = 20 << 20; peak < 8ULL << 30; peak += peak / 7) {
    PeakSchedule schedule(0);
    std::uint64_t largest = 0;
    std::uint64_t copied = 0;
    Time now = 0;
    // The heap grows by 250 MB a second, and a copy takes 0.25 s a GB.
    for (std::uint64_t size = 0; size <= peak; size += 250'000, now += kMillisecond) {
      if (!schedule.is_due(now, size)) continue;
      schedule.note_snapshot(now += size / 4, size, size / 4);
      schedule.note_result(size, largest);
      copied += largest = size;
    }
    CAPTURE(peak);
    CHECK(largest >= peak / 100 * 84);
    CHECK(copied <= 7 * peak);
  }
}

TEST_CASE("a heap that has stopped growing is looked at ever more rarely") {
  PeakSchedule schedule(0);
  constexpr std::uint64_t kSize = 1 << 30;
  int snapshots = 0;
  for (Time now = 0; now < 3600 * kSecond; now += 100 * kMillisecond) {
    if (!schedule.is_due(now, kSize)) continue;
    schedule.note_snapshot(now, kSize, kSecond / 4);
    schedule.note_result(kSize, snapshots++ == 0 ? 0 : kSize);
  }
  CHECK(snapshots == 10);
}

TEST_CASE("malloc's chunks are found only where they fill their heap") {
  constexpr heap::Word kPreviousInUse = 1;
  std::vector<heap::Word> words(511);
  words[1] = 64 | kPreviousInUse;
  words[9] = 32 | kPreviousInUse;
  words[13] = 48;
  words[19] = (4096 - 144) | kPreviousInUse;
  std::vector<std::pair<std::uint64_t, bool>> found;
  for (const heap::MallocChunk& chunk : fuzz::read_malloc_chunks(std::as_bytes(std::span(words))))
    found.emplace_back(chunk.range.size(), chunk.in_use);
  CHECK(found == decltype(found){{64, true}, {32, false}, {48, true}, {4096 - 152, false}});
  words[19] -= 1024;
  CHECK(fuzz::read_malloc_chunks(std::as_bytes(std::span(words))).empty());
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
