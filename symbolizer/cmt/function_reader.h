// Walks a unit's expressions, for what each function captures and what each call's frame may hold.
#pragma once

#include <map>

#include "symbolizer/cmt/type_reader.h"

namespace ocs::cmt {

// A function that captures more variables than this is taken to have hidden ones.
constexpr std::size_t kMaxCaptures = 12;

class FunctionReader {
 public:
  explicit FunctionReader(TypeReader& reader) : reader_(reader), unit_(reader.unit) {}

  // The next two functions read an item of the structure `scope`. Unless `is_stored`, the
  // structure's other items may be in the stack frame of its code.
  void add_code(Value expression, ModuleId scope, bool is_stored);
  // Returns the function that each binding defines, or kNone.
  std::vector<FunctionId> add_bindings(std::span<const Value> bindings, bool is_recursive,
                                       ModuleId scope, bool is_stored);
  // Notes an item with a field in the unit's block. If `is_certain`, no closure captures it.
  void note_field(std::uint32_t stamp, bool is_certain) { fields_[stamp] = is_certain; }
  // Works out the captured variables, once all items have been added.
  void finish();

 private:
  struct Context {
    FunctionId function;
    LocalId locals = kNone<LocalId>;
  };
  struct Variables {
    std::map<std::uint32_t, Capture> used;
    FunctionId item;  // The item of a structure whose code has the function.
    // The functions of one `let rec` share a closure. They all name the first, which has its names.
    FunctionId group;
    std::vector<std::uint32_t> recursive{};
  };

  [[nodiscard]] Context start_item(ModuleId scope, bool is_stored);
  void drain();
  void visit(Value expression, Context context);
  void visit_operands(std::span<const Value> operands, Context context);
  void visit_cases(std::span<const Value> cases, Context context);
  void visit_record(Value description, Context context);
  void visit_binding_operators(Value expression, Context context);
  std::vector<FunctionId> visit_bindings(std::span<const Value> bindings, bool is_recursive,
                                         Context context);
  FunctionId visit_function(Value expression, Name name, Context context);
  void visit_parameters(Value description, Context context);
  void visit_curried(Value description, Context context);

  [[nodiscard]] Context start_function(Value expression, Name name, Context outer);
  void add_site(Value expression, Context context);
  void hold(Name name, Value type, Context& context);
  void bind(Value pattern, Context& context);
  void use(Value path, std::optional<Value> description, Context context);
  void use_constructor(Value description, Context context);

  TypeReader& reader_;
  Unit& unit_;
  std::vector<std::pair<Value, Context>> pending_;
  std::vector<std::pair<Value, Context>> pending_functions_;
  Table<FunctionId, Variables> variables_;
  std::unordered_map<std::uint32_t, FunctionId> binders_;
  std::unordered_map<std::uint32_t, bool> fields_;
};

}  // namespace ocs::cmt
