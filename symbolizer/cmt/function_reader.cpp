#include "symbolizer/cmt/function_reader.h"

namespace ocs::cmt {
namespace {

// Of the expressions, only those before kField have one tag in all releases.
bool is(Value node, auto kind) {
  return node[tree::kDescription].is_block(static_cast<unsigned>(kind));
}

// Returns the identifier of a pattern that is only a variable, with or without a type.
std::optional<Value> variable_of(Value pattern) {
  const Value description = pattern[tree::kDescription];
  if (is(pattern, tree::Pattern::kVariable)) return description[0];
  if (is(pattern, tree::Pattern::kAlias) && !description[0][tree::kDescription].is_block())
    return description[1];
  return std::nullopt;
}

std::optional<Value> guard_of(Value value) { return value[value.size() - 2].option(); }

}  // namespace

FunctionReader::Context FunctionReader::start_item(ModuleId scope, bool is_stored) {
  const FunctionId id = unit_.functions.add({.scope = scope, .has_hidden_variables = !is_stored});
  variables_.add({{}, id, id});
  return {id};
}

// The last site is where the function's closure is made.
FunctionReader::Context FunctionReader::start_function(Value expression, Name name, Context outer) {
  const FunctionId id = unit_.functions.add({unit_.functions[outer.function].scope, outer.function,
                                             name, start_of(expression[tree::kLocation]), 1});
  variables_.add({{}, variables_[outer.function].item, id});
  unit_.sites.back().created = id;
  // A function that is applied at once has no frame of its own, so the outer variables stay in
  // scope.
  return {id, outer.locals};
}

void FunctionReader::add_site(Value expression, Context context) {
  unit_.sites.push_back({start_of(expression[tree::kLocation]), context.function, context.locals,
                         reader_.type(expression[tree::kTypeOfNode])});
}

void FunctionReader::hold(Name name, Value type, Context& context) {
  context.locals = unit_.locals.add({name, reader_.type(type), context.locals});
}

// The compiler may keep any part of a matched value, and load a variable from it later.
void FunctionReader::bind(Value pattern, Context& context) {
  for (const auto& [ident, part] : reader_.flatten_pattern(pattern)) {
    if (!part[tree::kDescription].is_block() && part.identity() != pattern.identity()) continue;
    if (ident) binders_[(*ident)[1].integer()] = context.function;
    if (is(part, tree::Pattern::kConstructor))
      use_constructor(part[tree::kDescription][1], context);
    hold(ident ? reader_.name((*ident)[0].text()) : Name::kEmpty, part[tree::kTypeOfNode], context);
  }
}

// A path through a module captures the module, unless that is an alias.
void FunctionReader::use(Value path, std::optional<Value> description, Context context) {
  if (description && (*description)[1].is_block()) return;
  for (; constructor_of<tree::Path>(path) != tree::Path::kIdent; path = path[0])
    description.reset();
  const Value ident = path[0];
  if (constructor_of<tree::Ident>(ident) >= tree::Ident::kGlobal) return;
  const std::uint32_t stamp = ident[1].integer();
  const auto binder = binders_.find(stamp);
  if (binder != binders_.end() && binder->second == context.function) return;
  variables_[context.function].used.try_emplace(
      stamp, Capture{reader_.name(ident[0].text()), stamp,
                     description ? reader_.type((*description)[0]) : kNone<TypeId>,
                     description.has_value()});
}

// An exception or another extension constructor is a value, with a path in its tag.
void FunctionReader::use_constructor(Value description, Context context) {
  if (const Value tag = description[5]; tag.is_block(2)) use(tag[0], std::nullopt, context);
}

// Any operand may be waiting in the frame while another is computed.
void FunctionReader::visit_operands(std::span<const Value> operands, Context context) {
  for (const Value operand : operands) {
    const Value description = operand[tree::kDescription];
    const bool is_local = is(operand, tree::Expression::kIdent) && description[0].tag() == 0 &&
                          description[0][0].size() == 2 &&
                          binders_.contains(description[0][0][1].integer());
    if (!is_local && !is(operand, tree::Expression::kConstant))
      hold(Name::kEmpty, operand[tree::kTypeOfNode], context);
  }
  for (const Value operand : operands) pending_.emplace_back(operand, context);
  unit_.sites.back().locals = context.locals;
}

// When a guard fails, the next cases may need any part that a case names or leaves out.
void FunctionReader::visit_cases(std::span<const Value> cases, Context context) {
  Context guards = context;
  if (std::ranges::any_of(cases, [](Value each) { return guard_of(each).has_value(); })) {
    for (const Value each : cases) {
      for (const auto& [ident, part] : reader_.flatten_pattern(each[0]))
        hold(Name::kEmpty, part[tree::kTypeOfNode], guards);
    }
  }
  for (const Value each : cases) {
    Context body = context;
    bind(each[0], body);
    if (const auto guard = guard_of(each)) pending_.emplace_back(*guard, guards);
    pending_.emplace_back(each.last(), body);
  }
}

void FunctionReader::visit_record(Value description, Context context) {
  std::vector<Value> operands;
  for (const Value field : description[0].array()) {
    const Value definition = field[1];
    if (definition.tag() == 0) {
      hold(Name::kEmpty, definition[0], context);
    } else {
      operands.push_back(definition[1]);
    }
  }
  if (const auto original = description[2].option()) operands.push_back(*original);
  visit_operands(operands, context);
}

// `let* x = a in b` is a call with the function `fun x -> b`, which has the location of `b`.
void FunctionReader::visit_binding_operators(Value expression, Context context) {
  const Value description = expression[tree::kDescription];
  std::vector<Value> bindings = description[1].list();
  bindings.push_back(description[0]);
  std::vector<Value> operands;
  for (const Value binding : bindings) {
    use(binding[0], binding[2], context);
    operands.push_back(binding[4]);
  }
  // The results of `and*` have no node of their own.
  if (bindings.size() > 1) context.locals = unit_.locals.add({{}, kNone<TypeId>, context.locals});
  visit_operands(operands, context);
  const Value body = description[3].last();
  unit_.sites.push_back({start_of(body[tree::kLocation]), context.function,
                         unit_.sites.back().locals, kNone<TypeId>});
  visit_cases(std::array{description[3]}, start_function(body, Name::kEmpty, context));
}

std::vector<FunctionId> FunctionReader::visit_bindings(std::span<const Value> bindings,
                                                       bool is_recursive, Context context) {
  std::vector<FunctionId> defined;
  std::vector<std::uint32_t> stamps;
  for (const Value binding : bindings) {
    const std::optional<Value> ident = variable_of(binding[0]);
    if (ident && is(binding[1], tree::Expression::kFunction)) {
      defined.push_back(visit_function(binding[1], reader_.name((*ident)[0].text()), context));
      stamps.push_back((*ident)[1].integer());
    } else {
      defined.push_back(kNone<FunctionId>);
      pending_.emplace_back(binding[1], context);
    }
  }
  if (!is_recursive || stamps.empty()) return defined;
  for (const FunctionId id : defined) {
    if (id == kNone<FunctionId>) continue;
    unit_.functions[id].has_hidden_variables |= stamps.size() != defined.size();
    if (stamps.size() == defined.size()) variables_[id].group = defined.front();
  }
  if (stamps.size() == defined.size()) variables_[defined.front()].recursive = std::move(stamps);
  return defined;
}

void FunctionReader::visit_parameters(Value description, Context context) {
  const std::vector<Value> parameters = description[0].list();
  for (const Value parameter : parameters) bind(parameter[3][0], context);
  for (const Value parameter : parameters) {
    if (parameter[3].tag() == 0) continue;
    // The options that the defaults stand in for have no node of their own.
    const LocalId options = unit_.locals.add({{}, kNone<TypeId>, context.locals});
    pending_.emplace_back(parameter[3][1], Context{context.function, options});
  }
  const Value body = description[1];
  unit_.functions[context.function].arity =
      static_cast<std::uint32_t>(parameters.size()) + body.tag();
  if (body.tag() == 0) {
    pending_.emplace_back(body[0], context);
  } else {
    visit_cases(body[0].list(), context);
  }
}

// Before OCaml 5.2, each parameter has a function node, and the compiler merges them. A `let`
// between two gives an optional parameter its default.
void FunctionReader::visit_curried(Value description, Context context) {
  while (true) {
    const Value cases = description[2];
    if (!cases.is_block() || cases[1].is_block() || guard_of(cases[0])) break;
    Value body = cases[0].last();
    std::vector<Value> defaults;
    if (description[0].is_block(1) && is(body, tree::Expression::kLet)) {
      defaults = body[tree::kDescription][1].list();
      body = body[tree::kDescription][2];
    }
    if (!is(body, tree::Expression::kFunction)) break;
    bind(cases[0][0], context);
    for (const Value binding : defaults) bind(binding[0], context);
    visit_bindings(defaults, false, context);
    unit_.functions[context.function].arity++;
    description = body[tree::kDescription];
  }
  visit_cases(description[2].list(), context);
}

// A function's parameters are read when it is next in the list, as functions nest without bound.
FunctionId FunctionReader::visit_function(Value expression, Name name, Context context) {
  add_site(expression, context);
  const Context inner = start_function(expression, name, context);
  pending_functions_.emplace_back(expression[tree::kDescription], inner);
  return inner.function;
}

void FunctionReader::visit(Value expression, Context context) {
  using enum tree::Expression;
  const Value node = expression[tree::kDescription];
  if (!node.is_block()) return;
  const auto kind = reader_.layout.expression_kind(node.tag());
  const auto then = [&](Value inner) { pending_.emplace_back(inner, context); };
  const auto operate = [&](const std::vector<Value>& operands) {
    add_site(expression, context);
    visit_operands(operands, context);
  };
  const auto hide = [&] { unit_.functions[context.function].has_hidden_variables = true; };
  switch (kind) {
    case kIdent:
      return use(node[0], node[2], context);
    case kConstant:
      return;
    case kLet: {
      const std::vector<Value> bindings = node[1].list();
      const bool is_recursive = node[0].integer() == 1;
      Context inner = context;
      for (const Value binding : bindings) bind(binding[0], inner);
      visit_bindings(bindings, is_recursive, is_recursive || bindings.size() > 1 ? inner : context);
      pending_.emplace_back(node[2], inner);
      return;
    }
    case kFunction:
      visit_function(expression, Name::kEmpty, context);
      return;
    case kApply: {
      std::vector operands = {node[0]};
      for (const Value argument : node[1].list()) {
        if (argument[1].is_block(0)) operands.push_back(argument[1][0]);
      }
      operate(operands);
      unit_.sites.back().is_application = true;
      return;
    }
    case kMatch:
    case kTry:
      if (reader_.layout.has_effect_cases() && node[2].is_block()) return hide();
      then(node[0]);
      return visit_cases(node[1].list(), context);
    case kTuple:
      return operate(parts_of_tuple(node, reader_.layout));
    case kArray:
      return operate(node[reader_.layout.array_elements()].list());
    case kConstructor:
      use_constructor(node[1], context);
      return node[2].is_block() ? operate(node[2].list()) : void();
    case kVariant:
      return node[1].is_block() ? operate({node[1][0]}) : void();
    case kRecord:
      add_site(expression, context);
      return visit_record(node, context);
    case kField:
    case kAssert:
      return then(node[0]);
    case kSetField:
      return operate({node[0], node[3]});
    case kIf:
      if (const auto otherwise = node[2].option()) then(*otherwise);
      [[fallthrough]];
    case kSequence:
    case kWhile:
      then(node[0]);
      return then(node[1]);
    case kFor:
      binders_[node[0][1].integer()] = context.function;
      then(node[2]);
      then(node[3]);
      return then(node[5]);
    case kLazy:
      add_site(expression, context);
      pending_.emplace_back(node[0], start_function(expression, Name::kEmpty, context));
      return;
    case kLetOperator:
      add_site(expression, context);
      return visit_binding_operators(expression, context);
    case kOpen:
      if (node[0][1].is_block()) hide();
      return then(node[1]);
    case kStructureItem:
      if (!is(node[0], tree::StructureItem::kOpen) || node[0][tree::kDescription][0][1].is_block())
        hide();
      return then(node[1]);
    case kLetException:
    case kLetModule:
      hide();
      return then(node.last());
    default:
      return hide();
  }
}

void FunctionReader::drain() {
  while (!pending_.empty() || !pending_functions_.empty()) {
    const bool is_function = !pending_functions_.empty();
    auto& list = is_function ? pending_functions_ : pending_;
    const auto [value, context] = list.back();
    list.pop_back();
    reader_.count_node();
    if (!is_function) {
      visit(value, context);
    } else if (reader_.layout.has_parameter_lists()) {
      visit_parameters(value, context);
    } else {
      visit_curried(value, context);
    }
  }
}

void FunctionReader::add_code(Value expression, ModuleId scope, bool is_stored) {
  pending_.emplace_back(expression, start_item(scope, is_stored));
  drain();
}

std::vector<FunctionId> FunctionReader::add_bindings(std::span<const Value> bindings,
                                                     bool is_recursive, ModuleId scope,
                                                     bool is_stored) {
  const Context context = start_item(scope, is_stored && bindings.size() == 1);
  for (const Value binding : is_recursive ? bindings : std::span<const Value>()) {
    if (const auto ident = variable_of(binding[0]))
      binders_[(*ident)[1].integer()] = context.function;
  }
  std::vector<FunctionId> defined = visit_bindings(bindings, is_recursive, context);
  drain();
  return defined;
}

// An inner function has a higher id than the one around it, and than the first of its group.
void FunctionReader::finish() {
  for (auto index = static_cast<std::uint32_t>(unit_.functions.size()); index-- > 0;) {
    const FunctionId id{index};
    Function& function = unit_.functions[id];
    auto& [used, item, group, recursive] = variables_[id];
    if (function.parent == kNone<FunctionId>) continue;
    for (const std::uint32_t stamp : recursive) used.erase(stamp);
    for (auto [stamp, capture] : std::exchange(used, {})) {
      const auto binder = binders_.find(stamp);
      const FunctionId bound_in = binder == binders_.end() ? kNone<FunctionId> : binder->second;
      // Inside a top-level `let rec`, its names are still variables, and not yet fields.
      const auto field = bound_in == item ? fields_.end() : fields_.find(stamp);
      if (bound_in == id || (field != fields_.end() && field->second)) continue;
      capture.is_certain &= field == fields_.end();
      function.captures.push_back(capture);
    }
    if (function.captures.size() > kMaxCaptures && group == id)
      function.has_hidden_variables = true;
    const FunctionId heir = group == id ? function.parent : group;
    unit_.functions[heir].has_hidden_variables |= function.has_hidden_variables;
    if (!function.has_hidden_variables) {
      for (const Capture& capture : function.captures)
        variables_[heir].used.emplace(capture.stamp, capture);
    }
  }
  for (const FunctionId id : unit_.functions.ids()) {
    Function& function = unit_.functions[id];
    const Function& first = unit_.functions[variables_[id].group];
    function.has_hidden_variables = first.has_hidden_variables;
    function.captures = function.has_hidden_variables ? std::vector<Capture>() : first.captures;
  }
  std::ranges::stable_sort(unit_.sites, {}, &Site::position);
}

}  // namespace ocs::cmt
