#include "symbolizer/formats/flame_graph.h"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "embedded/flame_graph.js.h"
#include "symbolizer/analysis/call_tree.h"
#include "symbolizer/base/text.h"
#include "symbolizer/model/depth_first.h"

namespace ocs {
namespace {

// The flame graph's row height and top margin are in pixels, and must match flame_graph.js.
constexpr int kRowHeight = 17;
constexpr int kTop = 56;
// The pre-rendered view cannot ask for the window's width, so it assumes these sizes in pixels.
constexpr double kAssumedWidth = 1200;
constexpr double kCharacterWidth = 7.3;
// Only the widest boxes of a flame graph are in the file. The pre-rendered view has fewer still, as
// a box takes more bytes there.
constexpr std::size_t kMaxBoxes = 12'000;
constexpr std::size_t kMaxFirstBoxes = 1'500;

struct Box {
  std::uint32_t depth;
  GroupId name;
  double width;
  std::string colour;
  std::vector<double> amounts;  // The box's total weight, or in a diff the old and the new total.
};

struct Graph {
  std::string title;
  std::string unit;
  GroupNames names;
  std::vector<Box> boxes;  // The boxes are in depth-first preorder, and the first is "all".
  std::size_t left_out = 0;
};

std::string escape(std::string_view text) {
  return replace_all(replace_all(replace_all(text, "&", "&amp;"), "<", "&lt;"), ">", "&gt;");
}

std::string category_colour(Category category, const std::string& name) {
  // The hue and saturation of each Category, in the order of that enum.
  constexpr std::array<std::array<int, 2>, kCategoryNames.size()> kColours = {{{0, 0},
                                                                               {44, 90},
                                                                               {120, 50},
                                                                               {2, 80},
                                                                               {275, 55},
                                                                               {208, 70},
                                                                               {24, 90},
                                                                               {200, 60},
                                                                               {175, 50},
                                                                               {28, 35},
                                                                               {310, 60},
                                                                               {340, 85},
                                                                               {250, 60},
                                                                               {0, 0},
                                                                               {0, 0},
                                                                               {200, 20}}};
  const auto [hue, saturation] = kColours.at(static_cast<std::size_t>(category));
  return fmt::format("hsl({},{}%,{}%)", hue, saturation, 66 + std::hash<std::string>()(name) % 16);
}

std::string change_colour(double old, double current) {
  const double change = std::abs(current - old) / std::max({old, current, 1e-9});
  return fmt::format("hsl({},{:.0f}%,{:.0f}%)", current > old ? 2 : 215, 90 * std::sqrt(change),
                     90 - 26 * change);
}

// Truncates a name to a width in pixels, at a UTF-8 character boundary.
std::string fit(const std::string& name, double pixels) {
  const auto room = static_cast<std::size_t>(std::max((pixels - 6) / kCharacterWidth, 0.0));
  if (name.size() <= room) return name;
  std::size_t end = room < 3 ? 0 : room - 1;
  while (end > 0 && (name[end] & 0xc0) == 0x80) end--;
  return end == 0 ? "" : name.substr(0, end) + "…";
}

// Returns the SVG elements of the flame graph's pre-rendered view, and its number of rows.
std::pair<std::string, std::uint32_t> first_view(const Graph& graph) {
  std::string picture;
  std::uint32_t rows = 0;
  std::vector<double> next_x = {0};
  std::vector<double> widths;
  widths.reserve(graph.boxes.size());
  for (const Box& box : graph.boxes) widths.push_back(box.width);
  std::ranges::sort(widths, std::greater{});
  const double narrowest = widths[std::min(widths.size(), kMaxFirstBoxes) - 1];
  std::size_t count = 0;
  for (const Box& box : graph.boxes) {
    const double width = 100 * box.width / graph.boxes[0].width;
    next_x.resize(box.depth + 1);
    next_x.push_back(next_x.back());
    next_x[box.depth] += width;
    const double pixels = width * kAssumedWidth / 100;
    if (!(pixels >= 1) || box.width < narrowest || count++ >= 2 * kMaxFirstBoxes) continue;
    rows = std::max(rows, box.depth + 1);
    const std::string& name = graph.names[box.name];
    const std::string amount =
        box.amounts.size() == 1
            ? fmt::format("{:.0f} {}, {:.2f}%", box.amounts[0], graph.unit, width)
            : fmt::format("{:.0f} to {:.0f} {}", box.amounts[0], box.amounts[1], graph.unit);
    picture += fmt::format(
        R"(<g><title>{0} ({1})</title><rect x="{2:.3f}%" y="{3}" width="{4:.3f}%" height="16" fill="{5}"/>)"
        R"(<text x="{2:.3f}%" y="{3}" dx="3" dy="12">{6}</text></g>)"
        "\n",
        escape(name), amount, next_x.back(), kTop + box.depth * kRowHeight, width, box.colour,
        escape(fit(name, pixels)));
  }
  return {picture, rows};
}

void write_data(const Graph& graph, const Sink& sink) {
  nlohmann::json names = nlohmann::json::array();
  for (const GroupId name : graph.names.ids()) names.push_back(graph.names[name]);
  sink(fmt::format(R"(<metadata id="data">{{"unit":"{}","leftOut":{},"names":{},"boxes":[)",
                   graph.unit, graph.left_out, escape(names.dump())));
  const char* separator = "";
  for (const Box& box : graph.boxes) {
    std::string row = fmt::format(R"({}[{},{},{:.15g},"{}")", std::exchange(separator, ",\n"),
                                  box.depth, index_of(box.name), box.width, box.colour);
    for (const double amount : box.amounts.size() > 1 ? box.amounts : std::span<const double>())
      row += fmt::format(",{:.0f}", amount);
    sink(row + "]");
  }
  sink("]}</metadata>\n");
}

void write_graph(const Graph& graph, const Sink& sink) {
  const auto [picture, rows] = first_view(graph);
  sink(fmt::format(R"svg(<?xml version="1.0" encoding="UTF-8"?>
<svg xmlns="http://www.w3.org/2000/svg" width="100%" height="{}" font-family="monospace" font-size="12">
<style>#boxes g {{ cursor: pointer }} #boxes g:hover rect {{ stroke: black }} #boxes rect {{ stroke: white; stroke-width: .5 }}
#boxes .match rect {{ fill: #e6e }} #boxes .above {{ opacity: .55 }}</style>
<rect width="100%" height="100%" fill="white"/>
<text x="6" y="22" font-size="16" font-weight="bold">{}</text>
<text id="status" x="6" y="46" fill="#555"></text>
<foreignObject x="60%" y="4" width="40%" height="28"><div xmlns="http://www.w3.org/1999/xhtml" style="text-align: right; padding-right: 6px"><input id="search" type="search" placeholder="Search" size="30"/></div></foreignObject>
<g id="boxes">
{}</g>
)svg",
                   kTop + (rows + 1) * kRowHeight, escape(graph.title), picture));
  write_data(graph, sink);
  sink(fmt::format("<script><![CDATA[\n{}]]></script>\n</svg>\n", embedded::flame_graph_js));
}

// Turns a call tree into a flame graph's boxes. `describe(call, box)` sets a box's colour and
// amounts, and gets kNone for the root box "all".
template <typename Describe>
Graph lay_out(const CallTree& tree, const Table<CallId, double>& self_widths, Describe describe) {
  Graph graph;
  const auto widths = sum_subtrees(tree.calls(), self_widths);
  graph.boxes.push_back({0, graph.names.add("all"), 0, {}, {}});
  for (const double width : self_widths) graph.boxes[0].width += width;
  describe(kNone<CallId>, graph.boxes[0]);

  // Only the widest calls are kept. They still form a tree, as a caller is at least as wide as its
  // callee, and wins a tie by its lower id.
  const std::vector<CallId> shared = tree.shared_start(widths);
  std::vector<CallId> calls;
  for (const CallId call : widths.ids()) calls.push_back(call);
  if (calls.size() > shared.size() + kMaxBoxes) {
    const auto end = calls.begin() + std::ssize(shared) + kMaxBoxes;
    std::ranges::nth_element(calls, end, {},
                             [&](CallId call) { return std::pair(-widths[call], call); });
    graph.left_out = static_cast<std::size_t>(calls.end() - end);
    calls.erase(end, calls.end());
  }
  tree.sort_by_name(calls);
  const auto is_shown = [&](CallId call) { return !std::ranges::binary_search(shared, call); };
  std::uint32_t depth = 0;
  const auto enter = [&](CallId call) {
    if (!is_shown(call)) return;
    const GroupId name = graph.names.add(tree.names()[tree.calls()[call].key]);
    describe(call, graph.boxes.emplace_back(Box{++depth, name, widths[call], {}, {}}));
  };
  depth_first(tree.calls(), calls, enter, [&](CallId call) { depth -= is_shown(call) ? 1U : 0U; });
  return graph;
}

Table<CallId, double> scale(const Table<CallId, std::uint64_t>& weights, double unit,
                            const CallTree& tree) {
  Table<CallId, double> scaled(tree.calls().size(), 0);
  for (const CallId call : weights.ids()) scaled[call] = static_cast<double>(weights[call]) * unit;
  return scaled;
}

}  // namespace

void write_flame_graph(const Profile& profile, Measure measure, const Sink& sink, bool keeps_glue) {
  CallTree tree(keeps_glue);
  const auto weights = tree.add(profile, measure);
  Graph graph = lay_out(tree, scale(weights, 1, tree), [&](CallId call, Box& box) {
    box.amounts = {box.width};
    box.colour = call == kNone<CallId>
                     ? "#ddd"
                     : category_colour(tree.category(call), tree.names()[tree.calls()[call].key]);
  });
  graph.title = profile.title;
  graph.unit = measure.unit_name();
  write_graph(graph, sink);
}

void write_differential_flame_graph(const Profile& old, const Profile& current, Measure measure,
                                    const Sink& sink) {
  CallTree tree(false);
  const auto old_weights = tree.add(old, measure);
  const auto new_weights = tree.add(current, measure);
  const std::array self = {scale(old_weights, unit_of(old, measure), tree),
                           scale(new_weights, unit_of(current, measure), tree)};
  const std::array totals = {sum_subtrees(tree.calls(), self[0]),
                             sum_subtrees(tree.calls(), self[1])};
  Table<CallId, double> widths;
  std::vector<double> whole(2);
  for (const CallId call : self[0].ids()) {
    widths.add(std::max(self[0][call], self[1][call]));
    for (const std::size_t side : {0U, 1U}) whole[side] += self.at(side)[call];
  }
  Graph graph = lay_out(tree, widths, [&](CallId call, Box& box) {
    box.amounts = call == kNone<CallId> ? whole : std::vector{totals[0][call], totals[1][call]};
    box.colour = change_colour(box.amounts[0], box.amounts[1]);
  });
  graph.title = current.title + ": red has grown, blue has shrunk";
  graph.unit = measure.is_time() ? "ms" : measure.unit_name();
  write_graph(graph, sink);
}

}  // namespace ocs
