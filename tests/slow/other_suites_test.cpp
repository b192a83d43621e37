// Other projects' test suites give the same results with and without the sandbox, but for the differences that
// docs/compatibility.md lists. Their files are at the top of the workspace, where the supervisor performs the calls.
#include <filesystem>
#include <map>

#include "base/files.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/world.h"

namespace policyc::test {
namespace {

using SuiteResults = std::map<std::string, std::string>;

SuiteResults run_suite(const std::string& kind, const std::string& name, bool confined) {
  const World world;
  const std::string driver =
      world.write("outside/list_results.py", *read_file(source_path("tests/slow/list_results.py"), 1 << 16));
  // Debian's suite belongs to Debian's interpreter.
  const std::string script = cat("TMPDIR=$PWD /usr/bin/python3 ", driver, ' ', kind, ' ', name);
  const Outcome outcome = confined ? world.inside(script) : world.outside(script);
  INFO(outcome.err);
  REQUIRE(outcome.status == 0);
  SuiteResults results;
  for (const std::string_view line : split(outcome.out, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    results.emplace(fields.at(0), fields.at(1));
  }
  return results;
}

void compare_suite(const std::string& kind, const std::string& name) {
  const std::string manual = *read_file(source_path("docs/compatibility.md"), 1 << 20);
  const SuiteResults outside = run_suite(kind, name, false);
  SuiteResults inside = run_suite(kind, name, true);
  CHECK(inside.size() == outside.size());
  int passed = 0;
  for (const auto& [test, result] : outside) {
    INFO(test << ": " << result << " outside, " << inside[test] << " inside");
    const bool is_listed = manual.find(cat("| `", test, "` |")) != std::string::npos;
    if (!is_listed) CHECK(inside[test] == result);
    if (is_listed && result == "passed") CHECK(inside[test] != result);  // The list must not go stale.
    passed += inside[test] == "passed" ? 1 : 0;
  }
  CHECK(passed > 0);
}

}  // namespace

TEST_CASE("CPython's tests give the same results inside and outside") {
  SKIP_UNLESS(Process({.argv = {"/usr/bin/python3", "-c", "import test.test_os"}}).finish().status == 0,
              "needs CPython's test suite");
  compare_suite("cpython", GENERATE("test_os", "test_shutil", "test_tempfile", "test_posix", "test_fcntl",
                                    "test_pathlib", "test_subprocess", "test_socket"));
}

TEST_CASE("GLib's file tests give the same results inside and outside") {
  SKIP_UNLESS(std::filesystem::exists("/usr/libexec/installed-tests/glib"), "needs libglib2.0-tests");
  compare_suite("glib", GENERATE("fileutils", "dir", "mappedfile", "io-channel", "keyfile", "file", "g-file",
                                 "g-file-info", "readwrite", "live-g-file"));
}

}  // namespace policyc::test
