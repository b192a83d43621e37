#include "compiler/sources/document.h"

#include "base/text.h"
#include "tests/support/catch.h"

using namespace policyc;
using namespace policyc::test;

namespace {

std::string repeated_text(std::string_view text, size_t count) {
  std::string result;
  while (count-- > 0) result += text;
  return result;
}

std::string saved_as_utf16(std::u16string_view text, bool big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    const auto high = static_cast<char>(unit >> 8);
    const auto low = static_cast<char>(unit);
    bytes += big_endian ? cat(high, low) : cat(low, high);
  }
  return bytes;
}

std::string place_text(Position position) { return cat(position.line, ':', position.column); }

}  // namespace

TEST_CASE("TOML and JSON give the same tree with the place of every key and value") {
  const auto text = GENERATE(as<std::string>(), "z   = true\nlist  =  [\"é\", 12,\n  \"b\"]\n",
                             "{\"z\":true,\n\"list\":  [\"é\", 12,\n  \"b\"]}");
  const Node root = parse_document(text, "f");
  REQUIRE(root.children.size() == 2);
  CHECK(root.children[0].is_true());
  const Node& list = root.children[1];
  CHECK(list.key == "list");
  CHECK(place_text(list.key_position) == "2:1");
  CHECK(place_text(list.position) == "2:10");
  REQUIRE(list.children.size() == 3);
  CHECK(list.children[0].text == "é");
  CHECK(list.children[1].kind == Node::Kind::kInteger);
  CHECK(place_text(list.children[1].position) == "2:16");
  CHECK(place_text(list.children[2].position) == "3:3");
}

TEST_CASE("a document reads the same however an editor saved it") {
  const auto bytes = GENERATE(as<std::string>(), "\n\"k\" = \"é 😀\"", "\xEF\xBB\xBF\r\nk = 'é 😀'\r\n",
                              "# note\rk = 'é 😀'\r", saved_as_utf16(u"\uFEFF\r\nk = 'é 😀'", false),
                              saved_as_utf16(u"\uFEFF{\n\"k\": \"é 😀\"}", true), saved_as_utf16(u"\nk = 'é 😀'", false),
                              "\xEF\xBB\xBF// note\r\n{\"k\": /* \"x\", */ \"é 😀\", // last\r\n}",
                              "{\"l\": [1, /**/ ],\n\"k\": \"\\u00e9 \\ud83d\\ude00\",}");
  const Node root = parse_document(bytes, "f");
  REQUIRE(root.find("k") != nullptr);
  CHECK(root.find("k")->text == "é 😀");
  CHECK(root.find("k")->position.line == 2);
}

TEST_CASE("what looks like a comment inside a JSON string is kept") {
  const Node root = parse_json(R"(["**/*.pem", "a//b\\", "\"/*,]"])", "f");
  REQUIRE(root.children.size() == 3);
  CHECK(root.children[0].text == "**/*.pem");
  CHECK(root.children[1].text == "a//b\\");
  CHECK(root.children[2].text == "\"/*,]");
}

TEST_CASE("JSON strings keep their values with and without escapes") {
  const Node root = parse_json(R"({"": "", "é b": "  é  ", "\u0041": "x\\\"\n", "end": "\\"})", "f");
  std::vector<std::string> found;
  for (const Node& member : root.children) found.insert(found.end(), {member.key, member.text});
  CHECK(found == std::vector<std::string>{"", "", "é b", "  é  ", "A", "x\\\"\n", "end", "\\"});
}

TEST_CASE("a JSON syntax error after long strings and blanks has its exact place") {
  const auto [text, place] = GENERATE(table<std::string, std::string>({
      {"[\"some text\",    \"more\"  1]", "f:1:26:"},
      {"[\"some text\",    \"a\tb\"]", "f:1:20:"},
      {"[\"some text\",    \"a\\qb\"]", "f:1:21:"},
      {"[\"some text\", 1   2]", "f:1:19:"},
      {"[\"some text\", \"open", "f:1:20:"},
      {"\xEF\xBB\xBF\xEF\xBB\xBF{\"a\":\"b\"}", "f:1:1:"},
  }));
  CHECK_THROWS_WITH(parse_json(text, "f"), has(place) && has("invalid JSON"));
}

TEST_CASE("a broken document is refused with its line") {
  const auto text =
      GENERATE(as<std::string>(), "a = 1\na = 2", "{\"a\": 1,\n\"a\": 2}", "a = 1\nb = [", "{\"a\":\n[,]}",
               "{\"a\": [1,\n,]}", "{}\n/* open", "{}\n{}", "\na = 'caf\xE9'", "\n# \xED\xA0\x80");
  CHECK_THROWS_WITH(parse_document(text, "f"), has("f:2:") && has("2 | "));
}

TEST_CASE("a document past the size or nesting limit is refused") {
  CHECK_THROWS_WITH(parse_toml(std::string(kMaxDocumentBytes + 1, ' '), "f"), has("larger than"));
  const auto text = GENERATE(as<std::string>(), "a = " + repeated_text("[", 100000), repeated_text("{\"a\":", 100000),
                             repeated_text("a.", 200000) + "a = 1", cat('[', repeated_text("'.,' . ", 100000), "a]"),
                             repeated_text("a.", 40) + "a = 1");
  CHECK_THROWS_WITH(parse_document(text, "f"), has("nested at most"));
}

TEST_CASE("TOML takes no letter for white space") {
  const auto letter = GENERATE(as<std::string>(), "é", "Ж", "あ", "\uFE70");
  CHECK(parse_toml(cat("a = \"\"\"\\\n", letter, "\"\"\""), "f").find("a")->text == letter);
  CHECK_THROWS_WITH(parse_toml(cat("a = 1\n", letter, " = 2"), "f"), has("f:2:1"));
}

TEST_CASE("a table header with no name is an error with its line") {
  const auto text = GENERATE(as<std::string>(), "a = 1\n[\n", "a = 1\n[[\n", "a = 1\n[ \nb = 2\n");
  CHECK_THROWS_WITH(parse_toml(text, "f"), has("f:2:"));
}
