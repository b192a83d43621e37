#include "hooks/install/json_text.h"

#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace policyc::test {

TEST_CASE("a JSON edit and its undoing leave a settings file as it was") {
  const std::string original = GENERATE(
      as<std::string>(), "{}\n", "{\n    \"a\": 1 // why, \"x\"\n}\n", "\uFEFF{\r\n\t/* } */ \"a\": [1, \"]\"]\r\n}",
      "// top\n{\n  \"hooks\": {\n    \"Pre\": [\n      \"mine\" // kept\n    ]\n  }\n}\n");
  const Scratch scratch;
  JsonText json(scratch.write("settings.json", original));
  json.set({"plugins", "policyc"}, "true");
  json.append({"hooks", "Pre"}, "{\n  \"command\": \"policyc\"\n}");
  CAPTURE(json.text());
  CHECK(json.get({"plugins", "policyc"})->is_true());
  CHECK(json.get({"hooks", "Pre"})->children.back().find("command")->text == "policyc");

  json.remove_items({"hooks", "Pre"}, [](const Node& item) { return item.find("command") != nullptr; });
  json.remove({"plugins", "policyc"});
  CHECK(json.text() == original);
}

TEST_CASE("a JSON edit copes with one line and trailing commas") {
  const Scratch scratch;
  JsonText json(scratch.write("settings.json", R"({"a": 1, "b": {"c": 2,}, "d": 3,})"));
  json.set({"b", "e"}, "4");
  json.set({"a"}, "[5]");
  json.remove({"d"});
  CHECK(json.get({"b"})->children.size() == 2);
  CHECK(json.get({"a"})->children.at(0).text == "5");
  CHECK_FALSE(json.get({"d"}));
}

TEST_CASE("a settings file of the wrong shape is refused with its line") {
  const Scratch scratch;
  CHECK_THROWS_WITH(JsonText(scratch.write("a.json", "{\n\"a\": }")), has("a.json:2"));
  CHECK_THROWS_WITH(JsonText(scratch.write("b.json", "{\n\"a\": 1}")).append({"a"}, "1"), has("b.json:2"));
}

}  // namespace policyc::test
