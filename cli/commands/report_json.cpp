#include <nlohmann/json.hpp>

#include "cli/commands/report.h"
#include "cli/terminal/memory_view.h"
#include "cli/terminal/own_code_view.h"
#include "symbolizer/model/live.h"

namespace ocs {
namespace {

nlohmann::json json_of(const GcTime& time) {
  nlohmann::json fields = {{"total", time.total()}};
  for (std::size_t i = 0; i < kGcPhaseNames.size(); i++)
    fields[kGcPhaseNames.at(i)] = time.phases.at(i);
  return fields;
}

}  // namespace

nlohmann::json json_of_report(const Report& report, const Profile& profile, const View& view) {
  const auto json_row = [&](const ReportRow& row, const std::optional<Margins>& margins) {
    nlohmann::json fields = {{"name", row.name}, {"self", row.self.sum}, {"total", row.total.sum}};
    if (view.by == By::kComponent) fields["outermost"] = row.outermost.sum;
    if (report.survival_rates.contains(row.name))
      fields["survival"] = report.survival_rates.at(row.name);
    if (report.lifetimes.contains(row.name)) fields["lifetime_ms"] = report.lifetimes.at(row.name);
    if (const auto declared = report.declarations.find(row.name);
        declared != report.declarations.end())
      fields.update({{"file", declared->second.file}, {"line", declared->second.line}});
    if (report.charged) {
      const Charged charged = report.charged_to(row);
      fields.update({{"gc", charged.gc}, {"other", charged.other}});
    }
    if (margins) fields["uncertainty"] = margins->of(row);
    return fields;
  };
  nlohmann::json document = {{"total", report.total},
                             {"incomplete", report.incomplete},
                             {"unit", view.measure.unit_name()},
                             {"interval_ms", unit_of(profile, kCpuTime)},
                             {"rows", nlohmann::json::array()}};
  for (const ReportRow& row : report.rows) {
    nlohmann::json& fields = document["rows"].emplace_back(json_row(row, report.margins));
    for (const MissingCaller& missing : report.missing_in(row))
      fields["tail_calls"].push_back(json_of_missing_caller(missing));
  }
  if (view.by == By::kComponent)
    document["inferred"] = weight_under(profile, weigh(profile, view.measure), kInferredPrefix);
  if (view.mine) document["mine"] = json_of_own_code(profile, OwnCode(profile));
  if (report.subject) document["function"] = json_row(*report.subject, report.subject_margins);
  if (view.measure.series == SeriesId::kLiveBytes && report.margins) {
    document["uncertainty"] = report.margins->of_total();
    document["at_ms"] = static_cast<double>(moment_of(profile, view.measure.with)) / kMillisecond;
  }
  for (const Diagnostic& diagnostic : profile.diagnostics)
    document["warnings"].push_back(diagnostic.text);
  if (auto memory = json_of_memory(profile, view.selection.from.value_or(0),
                                   view.selection.to.value_or(kForever));
      !memory.is_null())
    document["memory"] = std::move(memory);
  if (view.measure.is_cpu_time()) {
    document["gc"] = json_of(report.collections.all);
    if (!report.collections.is_measured) document["gc"]["measured"] = false;
    if (report.advice) document["gc"]["collector"] = json_of_gc_advice(*report.advice);
    auto& triggers = document["gc"]["triggered_by"] = nlohmann::json::array();
    for (const GcTime& time : report.collections.by_trigger)
      triggers.emplace_back(json_of(time))["name"] = time.trigger;
  }
  return document;
}

}  // namespace ocs
