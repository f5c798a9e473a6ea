// Prints tables and lines of results to standard output.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

namespace ocs {

enum class Colour { kPlain, kBold, kDim, kRed, kGreen };

// Returns the rows that --limit keeps, which are all for a `limit` of 0.
template <typename Row>
std::span<const Row> first_rows(const std::vector<Row>& rows, std::size_t limit) {
  return std::span(rows).first(limit == 0 ? rows.size() : std::min(limit, rows.size()));
}

// A TextTable right-aligns every column but the last, which holds names of any width.
class TextTable {
 public:
  explicit TextTable(std::vector<std::string> headings) { add(std::move(headings), Colour::kBold); }

  void add(std::vector<std::string> cells, Colour colour = Colour::kPlain) {
    rows_.emplace_back(std::move(cells), colour);
  }
  // Adds a line that is about the row above it, in the last column.
  void add_remark(const std::string& text, Colour colour = Colour::kPlain) {
    std::vector<std::string> cells(rows_.front().first.size());
    cells.back() = "  " + text;
    add(std::move(cells), colour);
  }
  void print() const;

 private:
  std::vector<std::pair<std::vector<std::string>, Colour>> rows_;
};

// Prints a line to standard output. Colour is used only on a terminal, and not with NO_COLOR.
void print_line(std::string_view text, Colour colour = Colour::kPlain);

}  // namespace ocs
