#include "symbolizer/analysis/component_rules.h"

#include "embedded/ocaml-compiler.json.h"
#include "embedded/rocq.json.h"
#include "symbolizer/base/text.h"
#include "symbolizer/io/input_file.h"
#include "symbolizer/io/json_text.h"

namespace ocs {
namespace {

constexpr std::size_t kMaxRulesBytes = 1 << 20;

ComponentRules parse_rules(const std::string& text) {
  const Json document = parse_json(text);
  JsonObject top(document, text);
  ComponentRules rules{top.strings("detect"), {}};
  for (const Json& entry : top.array("components")) {
    JsonObject fields(entry, text);
    rules.components.push_back({printable(fields.string("name")), fields.strings("modules"),
                                fields.strings("files"), fields.flag("fallback")});
    using enum ComponentRules::Component::Role;
    if (fields.flag("uses_engine")) rules.components.back().role = kEngineUser;
    if (fields.flag("engine")) rules.components.back().role = kEngine;
    fields.refuse_others();
  }
  top.refuse_others();
  if (rules.components.empty()) throw Error("it lists no \"components\"");
  return rules;
}

}  // namespace

std::vector<ComponentRules> built_in_rules() {
  return {parse_rules(embedded::rocq_json), parse_rules(embedded::ocaml_compiler_json)};
}

ComponentRules read_component_rules(const std::string& path) {
  try {
    return parse_rules(read_text(path, kMaxRulesBytes));
  } catch (const Error& error) {
    throw cannot_read(
        path, error,
        R"(rules look like {"components": [{"name": "parser", "modules": ["Lex*"]}]})");
  }
}

}  // namespace ocs
