// Draws the boxes of a flame graph as one SVG file, with the root at the top. The file has the
// overview as plain shapes, for any viewer, and the boxes as data, which flame_graph.js draws at
// any zoom.
#pragma once

#include "symbolizer/analysis/grouping.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

struct FlamePicture {
  struct Box {
    std::uint32_t depth = 0;
    GroupId name{};
    double width = 0;
    std::string colour{};
    std::vector<double>
        amounts{};             // The box's total weight, or in a diff the old and the new total.
    bool is_start_up = false;  // The box only leads to the program's first OCaml function.
  };
  struct Swatch {
    std::string colour;
    std::string meaning;
  };

  std::string title;
  std::string caption;  // `caption` says what the widths measure, and gives their total.
  std::vector<Swatch> legend;
  std::string unit;
  GroupNames names;
  std::vector<Box> boxes;  // The boxes are in depth-first preorder, and the first is "all".
  std::size_t left_out = 0;
};

void write_flame_picture(const FlamePicture& picture, const Sink& sink);

}  // namespace ocs
