#include "hooks/install/toml_edit.h"

#include "base/text.h"
#include "compiler/sources/document.h"
#include "tests/support/catch.h"

namespace policyc::test {
namespace {

std::string with_hash(const std::string& text) {
  return set_toml_value(text, "config.toml", {"hooks", "state", "/é.json:0", "hash"}, R"("new")");
}

std::string without_hash(const std::string& text) {
  return remove_toml_value(text, "config.toml", {"hooks", "state", "/é.json:0", "hash"});
}

}  // namespace

TEST_CASE("adding a TOML value and removing it gives back the same bytes") {
  const std::string text =
      GENERATE(as<std::string>(), "", "# mine\nmodel = 'x' # why\n", "\xEF\xBB\xBF# a\r\nb = 1\r\n",
               "[hooks.state]\n\n[hooks.state.other]\nhash = 'a'\n# end\n",
               "[hooks.state.'/é.json:0'] # mine\nenabled = true\n[next]\n", "hooks.state.other.hash = 'a'\n",
               "note = '''\n[hooks.state.\"/é.json:0\"]\n'''\n", "[[hooks.Stop]]\nmatcher = 'a'\n",
               "[hooks]\nstate = {} # inline\n");
  const std::string edited = with_hash(text);
  CHECK(parse_toml(edited, "").find("hooks")->find("state")->find("/é.json:0")->find("hash")->text == "new");
  CHECK(with_hash(edited) == edited);
  CHECK(without_hash(edited) == text);
  CHECK(without_hash(text) == text);
}

TEST_CASE("a TOML value is changed where it stands") {
  const auto file = [](std::string_view value) {
    return cat("hooks = { state = { '/é.json:0' = { hash = ", value, ", on = true } } } # keep\n");
  };
  CHECK(with_hash(file("'old, or # so'")) == file(R"("new")"));
  CHECK(without_hash(file("'old'")) == "hooks = { state = { '/é.json:0' = {  on = true } } } # keep\n");
  CHECK(without_hash("[hooks.state.'/é.json:0']\nhash = 'a' # keep\n") == "[hooks.state.'/é.json:0']\n # keep\n");
  CHECK_THAT(with_hash("a = 1"), has("a = 1\n\n[hooks.state.\"/é.json:0\"]\nhash = \"new\"\n"));
}

TEST_CASE("a TOML edit that would change another setting is refused") {
  CHECK_THROWS_WITH(with_hash("hooks = 3\n"), has("config.toml: cannot set hooks.state."));
  CHECK_THROWS_WITH(with_hash("a = 1\nb = \n"), has("config.toml:2"));
}

}  // namespace policyc::test
