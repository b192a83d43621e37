// docs/security.md names the tests that hold each guarantee. A name that no longer exists would vouch for nothing.
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace policyc::test {
namespace {

constexpr size_t kLongestCitedSource = 1 << 20;

/// The name of each test case of a suite, as its program takes it: a bare comma would separate two names.
std::vector<std::string> case_names_of(std::string_view suite) {
  const std::string folder = source_path(cat("tests/", suite));
  const Result<std::vector<FolderEntry>> entries = disk().list(folder);
  REQUIRE(entries);
  std::vector<std::string> names;
  for (const FolderEntry& entry : *entries) {
    if (!entry.name.ends_with("_test.cpp")) continue;
    const std::string source = *read_file(join_path(folder, entry.name), kLongestCitedSource);
    for (size_t at = 0; (at = source.find("\nTEST_CASE", at)) != std::string::npos;) {
      std::string& name = names.emplace_back();
      for (at = source.find('"', at) + 1; source.at(at) != '"'; ++at) {
        if (source[at] == ',') name += '\\';
        name += source[at];
      }
    }
  }
  return names;
}

/// The lines of the tables whose heading is "Guarantee".
std::vector<std::string_view> guarantee_rows(std::string_view page) {
  std::vector<std::string_view> rows;
  bool is_in_table = false;
  for (const std::string_view line : split(page, '\n')) {
    if (!line.starts_with('|')) is_in_table = false;
    if (is_in_table && line.starts_with("| ")) rows.push_back(line);
    if (line.starts_with("| Guarantee |")) is_in_table = true;
  }
  return rows;
}

}  // namespace

TEST_CASE("every guarantee in the security model names tests that exist") {
  std::set<std::string> citations;
  for (const std::string suite : {"e2e", "unit", "slow"}) {
    for (const std::string& name : case_names_of(suite))
      citations.insert(cat(suite == "e2e" ? "" : suite + ": ", '`', name, '`'));
  }
  const std::string page = *read_file(source_path("docs/security.md"), kLongestCitedSource);
  const std::vector<std::string_view> rows = guarantee_rows(page);
  REQUIRE(rows.size() > 30);
  for (const std::string_view row : rows) {
    const std::vector<std::string_view> cells = split(row, '|');
    CAPTURE(row);
    REQUIRE(cells.size() == 2);
    const std::string tests = cat(trim(cells[1]), "<br>");
    for (size_t at = 0, end = 0; (end = tests.find("<br>", at)) != std::string::npos; at = end + 4) {
      const std::string citation = tests.substr(at, end - at);
      CAPTURE(citation);
      CHECK(citations.contains(citation));
    }
  }
}

}  // namespace policyc::test
