// Compares the analysis with what bash really runs. POLICYC_SHELL_SEED and POLICYC_SHELL_COUNT choose the scripts.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.h"
#include "hooks/shell/analysis.h"
#include "tests/support/catch.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"
#include "tests/unit/shell_generator.h"

namespace policyc::test {
namespace {

/// A folder whose PATH holds only the stub `mark` and harmless wrappers.
class StubbedBash {
 public:
  StubbedBash() {
    const std::string stub = scratch_.write("bin/mark", "#!/bin/sh\nprintf '=%s\\1' \"$1\" >&9\n");
    REQUIRE(chmod(stub.c_str(), 0755) == 0);
    for (const std::string_view name : kGeneratedWrappers) {
      const std::string path = cat("/usr/bin/", name);
      const std::string target = access(path.c_str(), X_OK) == 0 ? path : cat("/bin/", name);
      REQUIRE(symlink(target.c_str(), scratch_.path(cat("bin/", name)).c_str()) == 0);
    }
  }

  /// The first argument of each call of `mark`.
  std::vector<std::string> run(const std::string& script) const {
    scratch_.write("work/one", "a\n");
    // The substitution lasts until background commands have closed the log as well.
    const std::string driver = "printf %s \"$(bash -c \"$1\" 9>&1 >/dev/null 2>&1)\"";
    const Launch launch{{scratch_.path("bin/timeout"), "-sKILL", "3", "bash", "--norc", "-c", driver, "bash", script},
                        scratch_.path("work"),
                        {{"PATH", scratch_.path("bin")},
                         {"HOME", scratch_.path("work")},
                         {"TMPDIR", scratch_.path("work")},
                         {"FUNCNEST", "4"}}};
    const Outcome outcome = Process(launch).finish();
    std::vector<std::string> labels;
    for (const std::string_view record : split(outcome.out, '\1')) labels.emplace_back(record.substr(1));
    return labels;
  }

 private:
  Scratch scratch_;
};

bool may_be_call_of_mark(const Command& command, const std::string& label) {
  if (command.words.front().text != "mark") return false;
  if (command.words.size() == 1) return label.empty();
  const Word& argument = command.words[1];
  if (argument.kind == Word::Kind::kLiteral) return argument.text == label;
  return label.starts_with(argument.text.substr(0, argument.known_bytes));
}

unsigned generator_setting(std::string_view name, unsigned otherwise) {
  const std::string text = variable(current_environment(), name);
  return text.empty() ? otherwise : static_cast<unsigned>(std::stoul(text));
}

TEST_CASE("shell analysis misses no command that bash runs in generated text") {
  const unsigned first = generator_setting("POLICYC_SHELL_SEED", 1);
  const unsigned count = generator_setting("POLICYC_SHELL_COUNT", 800);
  const StubbedBash bash;
  size_t calls = 0;
  for (unsigned seed = first; seed < first + count; ++seed) {
    ShellGenerator generator(seed);
    const std::string script = seed % 3 == 0 ? generator.script() : generator.damage(generator.script());
    const ShellAnalysis analysis = analyse_shell(script);
    if (analysis.opaque) continue;
    for (const std::string& label : bash.run(script)) {
      ++calls;
      const auto matches = [&label](const FoundCommand& found) { return may_be_call_of_mark(found.command, label); };
      if (std::ranges::any_of(analysis.commands, matches)) continue;
      FAIL_CHECK("seed " << seed << " runs mark " << in_quotes(label) << " unseen:\n" << script);
      break;
    }
  }
  // An analysis that called everything opaque, or a stub that logged nothing, would otherwise pass.
  CHECK(calls >= count / 2);
}

}  // namespace
}  // namespace policyc::test
