#include "compiler/sources/schema.h"

#include <nlohmann/json.hpp>

#include "compiler/sources/expectations.h"
#include "compiler/sources/keys.h"

namespace policyc {
namespace {

using Schema = nlohmann::ordered_json;

Schema closed_table_schema() { return {{"type", "object"}, {"additionalProperties", false}}; }

Schema command_rule_schema() {
  const Schema pattern = {{"type", "string"}, {"minLength", 1}};
  Schema table = closed_table_schema();
  table["required"] = Schema::array({"pattern"});
  table["properties"] = {{"pattern", pattern}, {"reason", {{"type", "string"}}}};
  return {{"anyOf", Schema::array({pattern, table})}};
}

Schema value_schema(ValueType type) {
  Schema string = {{"type", "string"}};
  switch (type) {
    case ValueType::kVersion:
      return {{"type", "integer"}, {"const", 1}};
    case ValueType::kInteger:
      return {{"type", "integer"}, {"minimum", 1}};
    case ValueType::kIntegerList:
      return {{"type", "array"}, {"items", value_schema(ValueType::kInteger)}};
    case ValueType::kBoolean:
      return {{"type", "boolean"}};
    case ValueType::kStringList:
      return {{"type", "array"}, {"items", {{"type", "string"}, {"minLength", 1}}}};
    case ValueType::kRuleList:
      return {{"type", "array"}, {"items", command_rule_schema()}};
    case ValueType::kStringTable:
      return {{"type", "object"}, {"additionalProperties", string}};
    case ValueType::kTableList:
      return {{"type", "array"}};
    case ValueType::kString:
      break;
  }
  return string;
}

Schema fields_schema(std::span<const Field> fields) {
  Schema table = closed_table_schema();
  for (const Field& field : fields) {
    Schema& value = table["properties"][std::string(field.name)];
    value["description"] = field.doc;
    value.update(value_schema(field.type));
    if (field.type == ValueType::kStringList) value["minItems"] = 1;
    if (field.is_required) table["required"].push_back(field.name);
  }
  return table;
}

void constrain_test_schema(Schema& test) {
  test["properties"]["expect"]["enum"] = Schema::array({"allow", "ask", "deny"});
  for (const std::string_view question : kTestQuestions) {
    test["oneOf"].push_back(Schema::object({{"required", Schema::array({question})}}));
  }
}

}  // namespace

std::string policy_schema() {
  Schema root = {{"$schema", "http://json-schema.org/draft-07/schema#"}, {"title", "policyc policy"}};
  root.update(closed_table_schema());
  for (const Key& key : policy_keys()) {
    Schema* table = &root;
    std::string_view name = key.name;
    if (const size_t dot = name.find('.'); dot != std::string_view::npos) {
      table = &root["properties"][std::string(name.substr(0, dot))];
      table->update(closed_table_schema());
      name.remove_prefix(dot + 1);
    }
    Schema& value = (*table)["properties"][std::string(name)];
    value["description"] = key.doc;
    value.update(value_schema(key.type));
    if (!key.fields.empty()) value["items"] = fields_schema(key.fields);
    if (key.name == kTestKey) constrain_test_schema(value["items"]);
    if (key.effect == KeyEffect::kTightensIfAsk) value["enum"] = Schema::array({"allow", "ask"});
  }
  return root.dump(2) + '\n';
}

}  // namespace policyc
