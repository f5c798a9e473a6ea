#include "daemon/live/kernel_btf.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <map>
#include <memory>
#include <set>
#include <vector>

#include "daemon/files/cache.h"
#include "daemon/linux/proc.h"

namespace ocs {
namespace {

using Btf = std::unique_ptr<btf, decltype(&btf__free)>;

// Returns the name by which CO-RE matches a struct, union or enum, which ends before any "___".
std::string_view relocated_name(const btf& types, std::uint32_t id) {
  const btf_type* type = btf__type_by_id(&types, id);
  if (!btf_is_composite(type) && !btf_is_any_enum(type)) return {};
  const std::string_view name = btf__name_by_offset(&types, type->name_off);
  return name.substr(0, name.find("___"));
}

// Returns where a type has the ids of the types that it is made of.
std::vector<std::uint32_t*> parts_of(btf_type* type) {
  if (btf_is_array(type)) return {&btf_array(type)->type, &btf_array(type)->index_type};
  if (btf_is_mod(type) || btf_is_typedef(type)) return {&type->type};
  std::vector<std::uint32_t*> parts;
  for (int i = 0; btf_is_composite(type) && i < btf_vlen(type); i++)
    parts.push_back(&btf_members(type)[i].type);
  return parts;
}

std::string cut_kernel_btf(Bytes image) {
  const std::unique_ptr<bpf_object, decltype(&bpf_object__close)> object(
      bpf_object__open_mem(image.data(), image.size(), nullptr), bpf_object__close);
  if (!object) throw system_error("cannot open the BPF programs");
  const btf& wanted = *bpf_object__btf(object.get());
  const Btf kernel(btf__load_vmlinux_btf(), btf__free);
  const Btf result(btf__new_empty(), btf__free);
  if (!kernel || !result)
    throw system_error("cannot read the kernel's BTF", "run ocsampled doctor");
  std::map<std::uint32_t, std::uint32_t> new_ids = {{0, 0}};
  const auto copy = [&](std::uint32_t id) {
    const auto [entry, added] = new_ids.try_emplace(id, btf__type_cnt(result.get()));
    if (added && btf__add_type(result.get(), kernel.get(), btf__type_by_id(kernel.get(), id)) < 0)
      throw system_error("cannot copy the kernel's BTF");
    return entry->second;
  };

  std::set<std::string_view> names;
  for (std::uint32_t id = 1; id < btf__type_cnt(&wanted); id++)
    names.insert(relocated_name(wanted, id));
  names.erase("");
  for (std::uint32_t id = 1; id < btf__type_cnt(kernel.get()); id++) {
    if (names.contains(relocated_name(*kernel, id))) copy(id);
  }
  // Adding a type can move the others, so each is looked up again after a copy.
  const auto type_at = [&](std::uint32_t id) {
    return const_cast<btf_type*>(btf__type_by_id(result.get(), id));
  };
  for (std::uint32_t id = 1; id < btf__type_cnt(result.get()); id++) {
    // CO-RE takes any pointer for any other, so what a pointer leads to is left out.
    if (btf_is_ptr(type_at(id))) type_at(id)->type = 0;
    std::vector<std::uint32_t> parts;
    for (const std::uint32_t* part : parts_of(type_at(id))) parts.push_back(*part);
    for (std::uint32_t& part : parts) part = copy(part);
    for (std::size_t i = 0; std::uint32_t * part : parts_of(type_at(id))) *part = parts[i++];
  }
  std::uint32_t size = 0;
  const void* bytes = btf__raw_data(result.get(), &size);
  return {static_cast<const char*>(bytes), size};
}

}  // namespace

Fd open_kernel_btf(Bytes object_image) {
  const std::string types = Cache().get_for_this_boot("BTF " + proc::read_file("/proc/version"),
                                                      [&] { return cut_kernel_btf(object_image); });
  Fd file(memfd_create("btf", MFD_CLOEXEC));
  // A low `ulimit -f` limits a memfd too.
  if (write(file.get(), types.data(), types.size()) == std::ssize(types)) return file;
  return Fd(open("/sys/kernel/btf/vmlinux", O_RDONLY | O_CLOEXEC));
}

}  // namespace ocs
