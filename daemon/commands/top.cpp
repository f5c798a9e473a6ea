#include "daemon/commands/top.h"

#include <fmt/core.h>

#include "daemon/client/history_profile.h"
#include "daemon/system/invoker.h"
#include "daemon/terminal/log.h"
#include "daemon/terminal/quantities.h"
#include "daemon/terminal/screen.h"
#include "symbolizer/analysis/collections.h"
#include "symbolizer/analysis/rows.h"
#include "symbolizer/base/text.h"
#include "symbolizer/formats/profile_file.h"

namespace ocs {
namespace {

constexpr Time kRefresh = kSecond;
constexpr Time kSaved = 60 * kSecond;
constexpr std::array kOrders = {"CPU", "GC", "name"};

// A process, or where there are many, all the runs of a program.
struct ProcessRow {
  std::string id;
  std::string name;
  double weight = 0;
  double cpu = 0;
  double gc = 0;
  std::vector<ReportRow> functions{};
};

std::vector<ProcessRow> activities_of(Profile profile) {
  std::map<std::string, std::vector<Track>> by_pid;
  for (Track& track : profile.tracks) by_pid[track.pid].push_back(std::move(track));
  const Grouping functions = by_function(profile);
  std::vector<ProcessRow> activities;
  for (auto& [pid, tracks] : by_pid) {
    profile.tracks = std::move(tracks);
    const StackWeights weights = weigh(profile, Measure::kTime);
    const auto weight = static_cast<double>(total_of(weights).sum);
    if (weight == 0) continue;
    const Track& main = profile.tracks.front();
    const bool single = main.runs.size() == 1;
    activities.push_back(
        {single ? std::to_string(main.runs[0].pid) : fmt::format("{} runs", main.runs.size()),
         single ? main.process_name + "  " + main.runs[0].command : main.process_name, weight,
         weight * static_cast<double>(profile.interval_ns) /
             static_cast<double>(profile.duration_ns),
         static_cast<double>(sum_collections(profile, weights).all.total()) / weight,
         sum_groups(profile, functions, weights)});
  }
  return activities;
}

class Top {
 public:
  explicit Top(const TopOptions& options)
      : options_(options), activities_(activities_of(fetch(options.window))) {
    log::divert_warnings([this](const Error& problem) { notice_ = problem.what(); });
  }

  void run() {
    for (Time next = now() + kRefresh;;) {
      draw();
      const int key = screen_.wait_for_key(next - std::min(next, now()));
      if (key == 'q') return;
      try {
        press(key);
      } catch (const Error& error) {
        notice_ = error.what();
      }
      if (now() < next) continue;
      next = now() + kRefresh;
      refresh();
    }
  }

 private:
  [[nodiscard]] Profile fetch(Time span) const {
    return fetch_history(options_.socket, {.type = Request::Type::kExport,
                                           .since = read_clock(CLOCK_REALTIME) - span});
  }

  void refresh() try {
    activities_ = activities_of(fetch(options_.window));
    failure_.clear();
  } catch (const Error& error) {
    activities_.clear();
    failure_ = printable(error.what());
  }

  // The choice follows its process as the order changes.
  [[nodiscard]] std::size_t selected() const {
    const auto found = std::ranges::find(activities_, chosen_, &ProcessRow::name);
    const auto exact = std::ranges::find_if(
        activities_, [&](const ProcessRow& a) { return a.name == chosen_ && a.id == chosen_id_; });
    const auto best = exact != activities_.end() ? exact : found;
    return best == activities_.end() ? 0 : static_cast<std::size_t>(best - activities_.begin());
  }

  void press(int key) {
    if (key >= 0) notice_.clear();
    const bool up = key == Screen::kUp || key == 'k';
    if ((up || key == Screen::kDown || key == 'j') && !activities_.empty()) {
      const ProcessRow& next = activities_[up ? std::max<std::size_t>(selected(), 1) - 1
                                              : std::min(selected() + 1, activities_.size() - 1)];
      chosen_ = next.name;
      chosen_id_ = next.id;
    }
    if (key == 's') order_ = (order_ + 1) % kOrders.size();
    if (key == 't') by_total_ = !by_total_;
    if (key != 'w') return;
    const std::string moment = show_moment(read_clock(CLOCK_REALTIME));
    const std::string path =
        "ocsampled-" + replace_all(replace_all(moment, " ", "-"), ":", "") + ".json.gz";
    write_profile(fetch(kSaved), Measure::kTime, OutputFile(path, sudo_invoker()));
    notice_ = "wrote the last minute to " + path;
  }

  void draw_functions(ProcessRow& activity, int row) const {
    screen_.put(row++, fmt::format("{:>9} {:>7}  FUNCTION of {}", "SELF", "TOTAL", activity.name),
                Screen::Style::kHeading);
    std::ranges::stable_sort(activity.functions, std::greater{}, [&](const ReportRow& r) {
      return (by_total_ ? r.total : r.self).sum;
    });
    const auto share = [&](const Weight& weight) {
      return percent(static_cast<double>(weight.sum) / activity.weight);
    };
    for (const ReportRow& function : activity.functions) {
      if (row >= screen_.rows() - 1) break;
      screen_.put(row++, fmt::format("{:>9} {:>7}  {}", share(function.self), share(function.total),
                                     function.name));
    }
  }

  void draw() {
    std::ranges::stable_sort(activities_, [&](const ProcessRow& a, const ProcessRow& b) {
      return order_ == 0 ? a.cpu > b.cpu : order_ == 1 ? a.gc > b.gc : a.name < b.name;
    });
    screen_.begin();
    screen_.put(0, fmt::format("ocsampled top: the last {:g} s, by {}",
                               static_cast<double>(options_.window) / kSecond, kOrders.at(order_)));
    screen_.put(1, fmt::format("{:>9} {:>7} {:>7}  PROCESS", "PID", "CPU", "GC"),
                Screen::Style::kHeading);
    const auto room = static_cast<std::size_t>(std::max((screen_.rows() - 5) / 2, 1));
    const std::size_t first = std::max(selected() + 1, room) - room;
    int row = 2;
    for (std::size_t i = first; i < std::min(first + room, activities_.size()); i++) {
      const ProcessRow& activity = activities_[i];
      screen_.put(row++,
                  fmt::format("{:>9} {:>6.1f}% {:>7}  {}", activity.id, 100 * activity.cpu,
                              percent(activity.gc), activity.name),
                  i == selected() ? Screen::Style::kSelected : Screen::Style::kPlain);
    }
    if (activities_.empty()) {
      screen_.put(row, failure_.empty()
                           ? "None of your OCaml programs has used the CPU in that time."
                           : failure_);
    } else {
      draw_functions(activities_[selected()], row + 1);
    }
    screen_.put(screen_.rows() - 1,
                notice_.empty() ? "q quit  up/down select  s sort  t self/total  w write a profile"
                                : printable(notice_),
                Screen::Style::kHeading);
    screen_.show();
  }

  const TopOptions& options_;
  std::vector<ProcessRow> activities_;
  Screen screen_;
  std::string chosen_;
  std::string chosen_id_;
  std::size_t order_ = 0;
  bool by_total_ = false;
  std::string notice_;
  std::string failure_;
};

}  // namespace

int top(const TopOptions& options) {
  Top(options).run();
  return 0;
}

}  // namespace ocs
