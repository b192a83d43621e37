#include "hooks/harness/codex_patch.h"

#include "base/text.h"
#include "tests/support/catch.h"

namespace policyc::test {

TEST_CASE("a patch names the files that it adds or changes or deletes or moves to") {
  using Paths = std::vector<std::string>;
  CHECK(paths_in_patch("*** Begin Patch\n*** Add File: a\n+*** Add File: content\n*** Update File: b c\r\n"
                       "*** Move to: /d\n@@\n-*** Delete File: content\n*** Delete File: a\n*** End Patch") ==
        Paths{"/d", "a", "b c"});
  CHECK(paths_in_patch("\u00a0 *** Add File:  a\u3000") == Paths{" a", " a\u3000", "a"});
  CHECK(paths_in_patch("*** Add File: \n").empty());

  std::string huge;
  for (size_t number = 0; number <= kMaxPatchPaths; ++number) huge += cat("*** Delete File: ", number, '\n');
  CHECK_THROWS_WITH(paths_in_patch(huge), has("more than 10000 files"));
}

TEST_CASE("a patch in a heredoc is respelled so that a shell expands nothing") {
  CHECK(as_shell_patch("apply_patch <<EOF\n+$(id)\nEOF\n").value().script() == "apply_patch <<'EOF'\n+$(id)\nEOF");
  CHECK(as_shell_patch("cd \"a b\"&&applypatch << \"P\"\n+x\nP").value().script() ==
        "cd 'a b' && apply_patch <<'EOF'\n+x\nEOF");
  const std::string script = as_shell_patch("apply_patch <<P\nEOF\nid\nP").value().script();
  CHECK(as_shell_patch(script).value().patch == "EOF\nid");
}

TEST_CASE("a script that does more than apply a patch is not taken for one") {
  const std::string script = GENERATE(
      as<std::string>(), "apply_patch <<EOF\n+x\nEOF\nid", "apply_patch <<EOF\n+x\nEOF\nid\nEOF",
      "apply_patch <<EOF; id\n+x\nEOF", "apply_patch <<EOF >out\n+x\nEOF", "id; apply_patch <<EOF\n+x\nEOF",
      "cd $(id) && apply_patch <<EOF\n+x\nEOF", "cd \"`id`\" && apply_patch <<EOF\n+x\nEOF",
      "cd - && apply_patch <<EOF\n+x\nEOF", "apply_patch <<EOF\nEOF", "apply_patch <<", "apply_patch2 <<E\nx\nE");
  CHECK_FALSE(as_shell_patch(script));
}

}  // namespace policyc::test
