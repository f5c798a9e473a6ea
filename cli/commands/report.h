// Defines the result of `ocsampled report`, which is printed as text or as JSON.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/commands/view.h"
#include "symbolizer/analysis/collections.h"
#include "symbolizer/analysis/gc_advice.h"
#include "symbolizer/analysis/intervals.h"
#include "symbolizer/analysis/tail_calls.h"

namespace ocs {

struct ReportOptions {
  std::string input;
  View view;
  std::string callers;
  std::string callees;
  bool by_total = false;
  std::optional<std::size_t> limit;  // `limit` is the number of rows to show, where 0 means all.
  bool json = false;
  bool pauses = false;
  bool stalls = false;
  bool tree = false;
  bool inverted = false;
  std::string annotate;
};

struct Report {
  std::string heading;
  std::uint64_t total = 0;
  std::uint64_t incomplete = 0;
  std::vector<ReportRow> rows;
  std::size_t omitted = 0;
  // `subject` is the row of the function that --callers or --callees names.
  std::optional<ReportRow> subject;
  std::optional<Margins> subject_margins;
  // For allocation reports, the share of each row's minor-heap bytes that were promoted.
  std::map<std::string, double> survival_rates;
  // For reports of promoted bytes, the median lifetime of each row's blocks, in milliseconds.
  std::map<std::string, std::uint32_t> lifetimes;
  std::map<std::string, SourceFrame> declarations;  // For --by type, where each type is declared.
  std::optional<Margins> margins;                   // Only estimates of bytes have margins.
  Collections collections;
  std::optional<GcAdvice> advice;
  std::vector<ReportRow> waiters;
  std::optional<std::map<std::string, Charged>> charged;  // Only --mine charges rows.
  std::map<std::string, std::vector<MissingCaller>> missing_callers;

  [[nodiscard]] Charged charged_to(const ReportRow& row) const {
    return charged && charged->contains(row.name) ? charged->at(row.name) : Charged();
  }
  [[nodiscard]] std::span<const MissingCaller> missing_in(const ReportRow& row) const {
    return missing_callers.contains(row.name) ? missing_callers.at(row.name)
                                              : std::span<const MissingCaller>();
  }
};

// With --mine and --callers or --callees, the other code's frames are removed from the profile.
[[nodiscard]] Report make_report(Profile& profile, const ReportOptions& options);

void print_report(const Report& report, const Profile& profile, const View& view);
[[nodiscard]] nlohmann::json json_of_report(const Report& report, const Profile& profile,
                                            const View& view);

}  // namespace ocs
