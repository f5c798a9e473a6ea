#include "heap/snapshot.h"

#include "heap/dominators.h"
#include "heap/holders.h"
#include "symbolizer/base/text.h"

namespace ocs::heap {
namespace {

using OwnerId = OwnerTree::Id;

void add_owners(const Program& program, Blocks& blocks, const Marks& marks,
                std::span<const Root> roots, OwnerTree& tree) {
  Graph graph = contract(blocks, marks, roots);
  const Holders holders(graph, roots);
  graph.bytes = {};
  const auto order =
      find_dominators(std::exchange(graph.edges, {}), static_cast<Node>(roots.size()));
  const auto add_tree = [&](std::span<const Word> values, OwnerId owner) {
    marks.walk_tree(
        values, owner, [&](Block block, OwnerId parent) { return tree.add_block(parent, block); },
        [](Block) {});
  };
  std::vector<OwnerId> owners(roots.size() + graph.shared.size());
  std::unordered_map<Holders::SetId, OwnerId> groups;
  std::unordered_map<Address, std::string> functions = {{0, ""}};
  for (const auto [node, dominator] : order) {
    if (node < roots.size()) {
      const Root& root = roots[node];
      owners[node] =
          tree.add_label(kNone<OwnerId>, root.name,
                         root.rank < Root::Rank::kStack ? Category::kOCaml : Category::kOther);
      for (const Root::Part& part : root.parts) {
        const auto [function, added] = functions.try_emplace(part.call);
        if (added) function->second = program.function_at(part.call);
        add_tree(part.values,
                 function->second.empty()
                     ? owners[node]
                     : tree.add_label(owners[node], function->second, Category::kOCaml));
      }
      continue;
    }
    if (dominator == kNoDominator && !groups.contains(holders.set_of(node))) {
      groups[holders.set_of(node)] =
          tree.add_label(kNone<OwnerId>, holders.name(holders.set_of(node)), Category::kOther);
    }
    const Block block = graph.shared[node - roots.size()];
    owners[node] = tree.add_block(
        dominator == kNoDominator ? groups[holders.set_of(node)] : owners[dominator], block);
    if (blocks.header(block).tag() < ocaml::kAbstractTag)
      add_tree(blocks.children(block), owners[node]);
  }
}

}  // namespace

Snapshot analyse(const Program& program, const Runtime& runtime, Blocks& blocks,
                 std::vector<Root> stacks, WordReader read, ConstantReader read_constant) {
  std::vector<Root> roots = find_globals(program, runtime, blocks.memory);
  std::ranges::stable_sort(roots, {}, &Root::rank);
  std::ranges::move(stacks, std::back_inserter(roots));
  Marks marks(blocks);
  for (Root& root : roots) marks.add(root);
  roots.push_back(marks.add_ephemerons(runtime.ephemerons));

  OwnerTree tree(program, blocks, std::move(read), std::move(read_constant));
  add_owners(program, blocks, marks, roots, tree);
  Snapshot snapshot{tree.finish(),       marks.count, marks.lost,
                    runtime.major_bytes, 0,           tree.bigarray_bytes()};
  for (const AddressRange& range : runtime.minor_heaps) snapshot.minor_bytes += range.size();
  return snapshot;
}

Profile to_profile(const std::vector<Owner>& owners, Track track) {
  Profile profile;
  std::map<std::pair<std::string, Category>, FrameId> frames;
  std::vector<StackId> stacks;
  for (const Owner& owner : owners) {
    const bool is_root = owner.parent == UINT32_MAX;
    if ((!is_root && owner.parent >= stacks.size()) || owner.category > Category::kKernel)
      throw Error("the result of the analysis makes no sense");
    const auto [frame, added] = frames.try_emplace({owner.name, owner.category});
    if (added)
      frame->second =
          profile.frames.add({profile.functions.add({printable(owner.name)}), owner.category});
    stacks.push_back(
        profile.stacks.intern(is_root ? kNone<StackId> : stacks[owner.parent], frame->second));
    if (owner.bytes != 0)
      track.series[SeriesId::kRetained].push_back({0, owner.bytes, stacks.back()});
  }
  profile.tracks.push_back(std::move(track));
  return profile;
}

}  // namespace ocs::heap
