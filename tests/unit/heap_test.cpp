#include "tests/fuzz/heap.h"

#include <rapidcheck.h>

#include <numeric>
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
  std::vector<heap::Node> pending(roots);
  std::iota(pending.begin(), pending.end(), 0);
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
    roots.reserve(kRoots);
    for (heap::Node root = 0; root < kRoots; root++)
      roots.push_back({{std::to_string(root)}, heap::Root::Rank::kStack, {address_of(root)}});
    heap::Blocks blocks(program, memory, runtime);
    const heap::Marks marks(blocks, roots);
    const heap::SharedBlocks shared(marks);
    heap::Typer typer(blocks, marks, shared, roots, {});
    heap::RetainerTree tree(blocks, typer.layouts());
    attribute_blocks(blocks, marks, shared, roots, typer, tree);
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

struct PeakRun {
  std::uint64_t largest = 0;
  std::uint64_t copied = 0;
};

// Follows a simulated process for `seconds`. `model(t)` gives its live bytes and its reading after
// t seconds of its own time, and a copy takes 0.25 s a GB.
PeakRun follow_model(double seconds,
                     const std::function<std::pair<double, std::array<double, 2>>(double)>& model) {
  PeakSchedule schedule(0);
  PeakRun run;
  Time held = 0;
  for (Time own = 0; own < static_cast<Time>(seconds * kSecond); own += 2 * kMillisecond) {
    const auto [live, sizes] = model(static_cast<double>(own) / kSecond);
    PeakSchedule::Reading reading{own + held, static_cast<std::uint64_t>(sizes[0]),
                                  static_cast<std::uint64_t>(sizes[1])};
    if (!schedule.observe(reading)) continue;
    held += reading.resident / 4;
    reading.time = own + held;
    schedule.note_snapshot(reading, reading.resident / 4);
    schedule.note_result(static_cast<std::uint64_t>(live), run.largest);
    run = {std::max(run.largest, static_cast<std::uint64_t>(live)), run.copied + reading.resident};
  }
  return run;
}

TEST_CASE("a growing heap is caught near its peak, wherever that is, for a bounded cost") {
  for (std::uint64_t peak = 20 << 20; peak < 4ULL << 30; peak += peak / 3) {
    const PeakRun run = follow_model(static_cast<double>(peak) / 250e6, [](double t) {
      return std::pair(250e6 * t, std::array{250e6 * t, 250e6 * t});
    });
    CAPTURE(peak);
    CHECK(run.largest >= peak / 100 * 84);
    CHECK(run.copied <= 7 * peak);
  }
}

TEST_CASE("a heap that stays at its peak is caught whole, and then looked at ever more rarely") {
  const PeakRun run = follow_model(600, [](double t) {
    const double live = std::min(250e6 * t, 1e9);
    return std::pair(live, std::array{live, 250e6 * t});
  });
  CHECK(run.largest == 1'000'000'000);
  CHECK(run.copied < 20 * run.largest);
}

TEST_CASE("a peak that does not raise the resident size is caught too") {
  // After a quiet minute, 200 MB grow for a second into the free space of a heap of 300 MB.
  const PeakRun run = follow_model(62, [](double t) {
    const double grown = 200e6 * std::clamp(t - 60, 0.0, 1.0);
    return std::pair(t > 61 ? 1e6 : 1e6 + grown, std::array{300e6, grown});
  });
  CHECK(run.largest >= 160'000'000);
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
