// Maps every address of a file to its unwind rule. Each row holds until the next one starts.
#pragma once

#include <map>
#include <vector>

#include "symbolizer/base/bytes.h"
#include "symbolizer/unwind/rule.h"

namespace ocs {

struct Patch {
  AddressRange range;
  Rule rule;
};

class Rows {
 public:
  struct Row {
    Address start;
    std::uint32_t rule;
  };

  Rows() { append(0, kNoRule); }

  // `start` must not be before the last row's. A row with the same start replaces the last one.
  void append(Address start, const Rule& rule);
  // Overrides the rules in each patch's range. Where patches overlap, the one that starts first
  // wins, and then the one listed first.
  void apply(std::vector<Patch> patches);

  [[nodiscard]] const Rule& at(Address address) const;
  [[nodiscard]] const std::vector<Row>& rows() const { return rows_; }
  [[nodiscard]] const std::vector<Rule>& rules() const { return rules_; }

 private:
  struct RuleOrder {
    bool operator()(const Rule& a, const Rule& b) const { return compare(a, b) < 0; }
  };

  void append(Row row);
  std::uint32_t intern(const Rule& rule);

  std::vector<Row> rows_;
  std::vector<Rule> rules_;
  std::map<Rule, std::uint32_t, RuleOrder> indexes_;
};

}  // namespace ocs
