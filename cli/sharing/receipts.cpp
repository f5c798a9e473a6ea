#include "cli/sharing/receipts.h"

#include <map>

#include "cli/sharing/own_user.h"
#include "symbolizer/io/input_file.h"
#include "symbolizer/io/json_text.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

namespace fs = std::filesystem;

Receipts::Receipts() : directory_(make_state_directory("uploads")) {}

void Receipts::add(const Entry& entry) const {
  const Json fields = {{"token", entry.receipt.token},
                       {"key", entry.receipt.key},
                       {"endpoint", entry.endpoint},
                       {"profile", entry.profile}};
  OutputFile(directory_ / (entry.receipt.token + ".json")).write([&](const Sink& sink) {
    sink(fields.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
  });
}

void Receipts::remove(const Entry& entry) const {
  fs::remove(directory_ / (entry.receipt.token + ".json"));
}

Receipts::Entry Receipts::find(const std::string& which) const {
  std::multimap<fs::file_time_type, fs::path, std::greater<>> latest_first;
  for (const fs::directory_entry& file : fs::directory_iterator(directory_)) {
    if (file.path().extension() == ".json") latest_first.emplace(file.last_write_time(), file);
  }
  for (const auto& [time, path] : latest_first) {
    const bool named = which.empty() || which.find(path.stem()) != std::string::npos;
    try {
      const std::string text = read_text(path, 1 << 20);
      const Json document = parse_json(text);
      JsonObject fields(document, text);
      Entry entry{
          {path.stem(), fields.string("key")}, fields.string("endpoint"), fields.string("profile")};
      if (named || entry.profile == fs::absolute(which).lexically_normal()) return entry;
    } catch (const Error& error) {
      if (named) throw cannot_read(path, error, "without its key, the upload cannot be deleted");
    }
  }
  throw Error(
      "there is no record of an upload" + (which.empty() ? "" : " of " + which),
      "only the user and machine that uploaded a profile have its key, in " + directory_.string());
}

}  // namespace ocs
