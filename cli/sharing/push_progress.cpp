#include "cli/sharing/push_progress.h"

#include <fcntl.h>
#include <sys/file.h>

#include "cli/sharing/own_user.h"
#include "daemon/sandbox/digest.h"
#include "symbolizer/io/input_file.h"
#include "symbolizer/io/json_text.h"
#include "symbolizer/io/output_file.h"

namespace ocs {

PushProgress::PushProgress(const std::string& destination) {
  const std::string stem =
      make_state_directory("pushes") / Digest().add(destination).finish().substr(0, 16);
  path_ = stem + ".json";
  lock_ = Fd(open((stem + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0)
    throw Error("another ocsampled push is sending to that server",
                "stop it first, as both would send the same samples");
  if (access(path_.c_str(), F_OK) != 0) return;
  try {
    const std::string text = read_text(path_, 16 << 20);
    const Json document = parse_json(text);
    JsonObject fields(document, text);
    const auto read = [&](const char* key) {
      return static_cast<std::uint64_t>(fields.number(key, 0, Cursor::kNoBucket));
    };
    done = {read("done_bucket"), read("done_ms")};
    page = {read("page_bucket"), read("page_ms")};
    if (fields.has("next_ms")) next_ms = read("next_ms");
    for (const std::string& part : fields.strings("parts")) parts.insert(part);
  } catch (const Error& error) {
    throw cannot_read(
        path_, error,
        "delete it, and give --since the time up to which the server has the samples");
  }
}

void PushProgress::save() const {
  const Cursor place = done.value_or(Cursor());
  const Json fields = {
      {"done_bucket", place.bucket}, {"done_ms", place.time_ms}, {"page_bucket", page.bucket},
      {"page_ms", page.time_ms},     {"parts", parts},           {"next_ms", next_ms}};
  OutputFile(path_).write([&](const Sink& sink) { sink(fields.dump(1) + "\n"); });
}

}  // namespace ocs
