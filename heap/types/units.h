// Loads each compilation unit's .cmt and .cmi files when they are first needed, and refuses those
// that are not of the program's own build.
#pragma once

#include <chrono>
#include <set>

#include "heap/program.h"
#include "heap/types/type_files.h"

namespace ocs::heap {

struct LoadedUnit {
  // A field of the unit's block. The interface's item has the layout of an exported module.
  struct Field {
    cmt::ItemRef item;
    const cmt::Item* exported = nullptr;
  };

  std::string name;
  const Program::Unit* code = nullptr;  // A unit that is only an interface has no code.
  std::optional<cmt::Unit> implementation{};
  std::optional<cmt::Unit> interface {};
  std::vector<Field> fields{};  // `fields` is empty unless both files were found.
  // Without an implementation, `path` is the .cmt file that `refusal` is about, or else the .cmi.
  std::string path{};
  std::string refusal{};
  bool is_later = false;  // The refused file is newer than the program.

  [[nodiscard]] bool lacks_file() const { return code != nullptr && !implementation; }
};

class Units {
 public:
  Units(const Program& program, const Memory& memory, TypeFiles files);

  [[nodiscard]] const LoadedUnit& named(std::string_view name);
  // Returns the unit that has code at `address`, or null.
  [[nodiscard]] const LoadedUnit* at(Address address);
  // Returns the unit's module path, without a "Stdlib." that nothing else needs.
  [[nodiscard]] std::string short_path(const LoadedUnit& unit) const;

 private:
  void load(LoadedUnit& unit);
  void load_interface(LoadedUnit& unit, const UnitFiles& files) const;
  void load_implementation(LoadedUnit& unit, const UnitFiles& files);
  void require_interfaces(const LoadedUnit& unit, const cmt::Digests& interfaces) const;
  void require_same_code(const LoadedUnit& unit, const UnitFiles& files,
                         const cmt::Implementation& read) const;
  void require_same_source(const LoadedUnit& unit, const UnitFiles& files,
                           const cmt::Implementation& read) const;
  [[nodiscard]] std::vector<LoadedUnit::Field> list_fields(const LoadedUnit& unit,
                                                           const cmt::Unit& implementation) const;

  const Program& program_;
  const Memory& memory_;
  const TypeFiles files_;
  std::map<std::string, LoadedUnit, std::less<>> units_;
  std::map<std::string_view, const Program::Unit*> linked_;
  std::map<Address, const Program::Unit*> by_end_of_code_;
  std::set<std::string> load_path_;
  std::vector<std::string> new_load_path_;
  std::set<std::string_view> linked_twice_;
  std::uint64_t bytes_kept_ = 0;
  std::chrono::steady_clock::duration time_spent_{};
};

}  // namespace ocs::heap
