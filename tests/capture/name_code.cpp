#include "tests/capture/name_code.h"

#include "daemon/linux/open_file.h"
#include "daemon/model/build_profile.h"
#include "symbolizer/binary/namer.h"

namespace ocs::capture {

Profile name_code(const std::string& path) {
  const Fd file = open_regular(find_file(path));
  const Binary binary = load_binary(ElfFile(file.get()));
  const Namer name = make_namer(binary, std::string(base_name(path)), file.get(), {});
  constexpr FileId kFile{1};
  Batch batch;
  batch.end = batch.interval = kMillisecond;
  batch.files[kFile] = {{path, binary.build_id}};
  batch.processes.push_back({std::make_shared<RecordedProcess>()});
  std::vector<RawSample>& samples = batch.processes.back().threads[0].series[SeriesId::kCpu];
  const auto add = [&](Address address) {
    const RawFrameId frame = batch.frames.add({{.file = kFile}, name(address, OCS_NO_DETAIL)});
    samples.push_back({0, 1, batch.stacks.intern(kNone<RawStackId>, frame)});
  };
  for (const ocaml::Descriptor& call : binary.frame_tables.within(binary.code))
    add(call.return_address - 1);
  for (const AddressRange& function : binary.functions) {
    for (Address address = function.start; address < function.end; address += 4) add(address);
  }
  return build_profile(std::move(batch), {});
}

}  // namespace ocs::capture
