// What must hold for policyc however it was installed.
#pragma once

#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {

/// `prefix` is relative to the world, whose own copy of policyc is removed.
inline void check_installed_copy(World& world, const std::string& prefix) {
  world.prepare("rm ../bin/policyc; git init -q; mkdir -p ~/.ssh; echo key >~/.ssh/id");
  world.environment["PATH"] = cat(world.path(prefix), "/bin:", kTestPath);
  CHECK_THAT(world.policyc({"--version"}).out, has("policyc 0."));
  for (const char* file : {"bash-completion/completions/policyc", "fish/vendor_completions.d/policyc.fish",
                           "policyc/schemas/policy.schema.json", "policyc/integrations/github/action.yml",
                           "doc/policyc/LICENSE", "doc/policyc/docs/policy.md"}) {
    INFO(file);
    CHECK(world.exists(cat(prefix, "/share/", file)));
  }

  world.prepare("cat ~/.ssh/id; echo a >~/notes; rm ~/notes");
  const Outcome run = world.inside("echo made >made; cat ~/.ssh/id; echo a >~/notes");
  CHECK(run.status == 1);
  CHECK(run.out.empty());
  CHECK_THAT(run.err, has("policyc: denied write to " + world.path("home/notes")));
  CHECK(world.read("ws/made") == "made\n");

  world.prepare("policyc install claude; policyc install codex");
  const std::string executable = world.path(prefix + "/bin/policyc");
  CHECK_THAT(world.read("home/.claude/settings.json"), has(executable));
  CHECK_THAT(world.outside("cat ~/.codex/*.*").out, has(executable));
}

}  // namespace policyc::test
