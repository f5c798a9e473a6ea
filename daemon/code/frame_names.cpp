#include "daemon/code/frame_names.h"

#include <fmt/core.h>

#include "daemon/log/log.h"
#include "symbolizer/base/text.h"
#include "symbolizer/model/recursion.h"

namespace ocs {

FrameNames::FrameNames(const RawStacks& stacks, Loader& loader, const Settings& settings,
                       KernelNamer name_kernel)
    : stacks_(stacks), loader_(loader), settings_(settings), name_kernel_(std::move(name_kernel)) {}

void FrameNames::request(const CodeFile& file, bool dropped) {
  for (; scanned_ < stacks_.size(); scanned_++) {
    const FrameKey key = stacks_.keys()[scanned_];
    if (!is_kernel(key)) unnamed_[ocs::file_of(key)].insert(offset_of(key));
  }
  const auto sampled = unnamed_.extract(file.id);
  if (!sampled && !files_.contains(file.id)) return;
  NamedFile& named =
      files_.try_emplace(file.id, NamedFile{{file.path, ""}, file.stamp}).first->second;
  named.dropped = dropped;
  if (!sampled || !file.info) return;
  named.library.build_id = file.info->build_id;

  ParseRequest request{.kind = ParseRequest::Kind::kName,
                       .file = file.id,
                       .file_is_unchanged = is_unchanged(file),
                       // The C library's DWARF alone would be a sixth of the service's memory.
                       .wants_lines = !settings_.in_background || file.kind == ocaml::Kind::kNative,
                       .file_name = std::string(base_name(file.path))};
  for (const std::uint64_t offset : sampled.mapped()) {
    if (!named.locations.contains(offset)) request.offsets.push_back(offset);
  }
  if (request.offsets.empty() || named.failed) return;
  // A parser that was restarted reads the file again, even if it has been dropped by then.
  const std::shared_ptr<const Fd> fd = request.file_is_unchanged ? file.fd : nullptr;
  outstanding_++;
  named.requests++;
  loader_.submit(
      file.stamp.writers,
      [request, fd, search = DebugFileSearch(file, settings_)](Parser& parser) {
        return parser.call(request, fd ? fd->get() : -1, search.open());
      },
      [this, id = file.id, offsets = request.offsets](ParseReply reply) {
        outstanding_--;
        if (!files_.contains(id)) return;
        NamedFile& answered = files_.at(id);
        answered.requests--;
        for (std::size_t i = 0; i < reply.locations.size(); i++)
          answered.locations[offsets[i]] = std::move(reply.locations[i]);
        if (!reply.error.empty() && !std::exchange(answered.failed, true)) {
          log::warning(Error(fmt::format("cannot name the functions of {}: {}",
                                         answered.library.path, reply.error),
                             "its frames have only the file's name"));
        }
      },
      // The history waits for names, which must not queue behind every file that is slow to load.
      settings_.in_background);
}

bool FrameNames::is_pending(FrameKey key) const {
  const NamedFile* file = file_of(key);
  return file != nullptr && file->requests != 0 && !file->locations.contains(offset_of(key));
}

void FrameNames::start_batch(bool keep_files) {
  scanned_ = 0;
  unnamed_.clear();
  if (keep_files) return;
  for (const FileId id : std::exchange(to_forget_, {})) files_.erase(id);
  for (const auto& [id, file] : files_) {
    if (file.dropped) to_forget_.push_back(id);
  }
}

void FrameNames::describe(Batch& batch) const {
  batch.files[FileId{0}] = {};
  for (const FrameKey key : batch.stacks.keys()) {
    if (batch.frames.contains(key)) continue;
    const NamedFile* file = file_of(key);
    const FileId id = file == nullptr ? FileId{0} : ocs::file_of(key);
    if (!batch.files.contains(id)) batch.files[id] = {file->library, file->stamp};
    batch.frames[key] = {id, location_of(key)};
  }
}

Location FrameNames::location_of(FrameKey key) const {
  if (is_kernel(key)) {
    const std::string name = name_kernel_(bits_of(key));
    return label(name.empty() ? "[kernel]" : name, Role::kKernel);
  }
  if (key == kFoldedFrames) return label(std::string(kFoldMarker));
  const NamedFile* file = file_of(key);
  if (file == nullptr) {
    return label(fmt::format("{}{}]", kIncompletePrefix, kReasons.at(offset_of(key))));
  }
  const auto found = file->locations.find(offset_of(key));
  // Otherwise the file could not be read, and nothing says where the function starts.
  return found != file->locations.end()
             ? found->second
             : label(std::string(base_name(file->library.path)), Role::kC);
}

const FrameNames::NamedFile* FrameNames::file_of(FrameKey key) const {
  return is_kernel(key) || ocs::file_of(key) == FileId{0} ? nullptr : &files_.at(ocs::file_of(key));
}

}  // namespace ocs
