// What policyc keeps stays within the bounds that docs/limits.md gives.
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <ctime>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "runtime/report/report.h"
#include "state/ledger.h"
#include "state/log.h"
#include "state/ticket.h"
#include "tests/support/catch.h"
#include "tests/support/scratch.h"

namespace policyc::test {
namespace {

constexpr const char* kLogFile = ".local/state/policyc/agents/log.jsonl";

void backdate(const std::string& path, time_t days) {
  const timespec then{time(nullptr) - (days * 24 * 3600), 0};
  const timespec times[] = {then, then};
  REQUIRE(utimensat(AT_FDCWD, path.c_str(), times, 0) == 0);
}

std::string logged_targets(const Scratch& home, const LogQuery& query = {}) {
  std::string targets;
  for (const LogEntry& entry : read_log(home.path(), query)) targets += entry.target;
  return targets;
}

void flood_log(const Scratch& home) {
  const std::vector<LogEntry> batch(250, {.target = std::string(5000, 'x'), .rule = std::string(16000, 'y')});
  for (int i = 0; i < 10; ++i) append_to_log(home.path(), batch);
}

/// Makes the file if it is absent.
void record_in_ledger(Ledger& ledger, const Scratch& scratch, const std::string& name) {
  const std::string path = scratch.path(name);
  ledger.record(AT_FDCWD, path, path, [&] { return static_cast<long>(scratch.write(name, "").size()); });
}

bool has_birth_times(const Scratch& scratch) { return identify(AT_FDCWD, scratch.path())->born != 0; }

}  // namespace

TEST_CASE("the log keeps text as text and stays bounded") {
  const Scratch home;
  append_to_log(home.path(), {{.kind = "command", .target = "a\n\"b\x1b"}});
  CHECK(logged_targets(home) == "a\n\"b\x1b");

  flood_log(home);
  CHECK(home.read(kLogFile).size() < 4 << 20);
  CHECK(home.read(cat(kLogFile, ".1")).size() < 5 << 20);
  CHECK(read_log(home.path(), {.latest = 1}).at(0).rule == std::string(2000, 'y') + "...");
}

TEST_CASE("the log stays bounded when it cannot be rotated") {
  const Scratch home;
  home.write(cat(kLogFile, ".1/in-the-way"), "");
  flood_log(home);
  CHECK(home.read(kLogFile).size() < 4 << 20);
}

TEST_CASE("the log gives the latest entries that are asked for whatever a target says") {
  const Scratch home;
  const std::string forged = R"({"version":1,"workspace":"/a","decision":"deny"})";
  home.write(cat(kLogFile, ".1"), as_json_line({.workspace = "/a", .decision = "deny", .target = "1"}));
  home.write(kLogFile, R"({"version":1,"time":"cut short by a full di)");
  append_to_log(home.path(), {{.workspace = "/a", .decision = "deny", .target = "2"},
                              {.workspace = "/a/b", .decision = "allow", .target = forged},
                              {.workspace = "/a", .decision = "allow", .target = "3"}});
  const auto is_denial = [](std::string_view decision) { return decision == "deny"; };
  CHECK(logged_targets(home) == cat("12", forged, '3'));
  CHECK(logged_targets(home, {"/a"}) == "123");
  CHECK(logged_targets(home, {"", is_denial}) == "12");
  CHECK(logged_targets(home, {"/a", nullptr, 2}) == "23");
}

TEST_CASE("a session lasts while it is used and drops the tickets that nobody redeemed") {
  const Scratch home;
  const auto open = [&](const char* name) {
    return Session::create(home.path(), Session::id_for("codex", name, "/w"), {{"agent", "codex"}});
  };
  const auto folder_of = [&](const Session& session) {
    return home.path(".local/state/policyc/agents/sessions/" + session.id());
  };
  const Session used = open("used");
  const Session idle = open("idle");
  const Session resting = open("resting");
  used.put("env-file", "kept");
  const std::string stale = "ticket." + issue_ticket(used, "old");
  const std::string fresh = issue_ticket(used, "new");
  for (const std::string& name : {stale, cat("env-file"), cat("record"), cat("")}) {
    backdate(cat(folder_of(used), '/', name), 31);
  }
  backdate(folder_of(idle), 31);
  backdate(folder_of(resting), 29);

  REQUIRE(Session::load(home.path(), used.id()));
  open("another");
  CHECK(Session::load(home.path(), used.id()));
  CHECK(Session::load(home.path(), resting.id()));
  CHECK_FALSE(Session::load(home.path(), idle.id()));
  CHECK(used.get("env-file") == "kept");
  CHECK_FALSE(used.get(stale));
  CHECK(redeem_ticket(used, fresh, "new"));
}

TEST_CASE("the ledger drops what has gone and other runs still find the rest") {
  const Scratch scratch;
  SKIP_UNLESS(has_birth_times(scratch), "the file system records no birth times");
  Ledger& writer = Ledger::of(scratch.path("own"));
  const Ledger& reader = Ledger::of(scratch.path("./own"));
  writer.open_for_writing();
  const std::string long_name(200, 'n');
  for (int i = 0; i < 1200; ++i) record_in_ledger(writer, scratch, cat(long_name, i));
  CHECK(reader.was_made_by_command(scratch.path(cat(long_name, 7))));
  record_in_ledger(writer, scratch, "second");
  CHECK(reader.was_made_by_command(scratch.path("second")));

  // While all of it is alive, it is tidied once and then left until it has doubled.
  writer.open_for_writing();
  const size_t tidied = scratch.read("own.made").size();
  for (int i = 1; i < 1200; ++i) unlink(scratch.path(cat(long_name, i)).c_str());
  writer.open_for_writing();
  CHECK(scratch.read("own.made").size() == tidied);
  for (int i = 0; i < 1300; ++i) record_in_ledger(writer, scratch, cat(long_name, 0));
  writer.open_for_writing();
  CHECK(scratch.read("own.made").size() < 1000);

  record_in_ledger(writer, scratch, "third");
  for (const std::string& name : {cat("third"), cat("second"), cat(long_name, 0)}) {
    CHECK(reader.was_made_by_command(scratch.path(name)));
  }
  CHECK_FALSE(reader.was_made_by_command(scratch.write("the host's", "")));
}

TEST_CASE("the ledger is tidied during a run that makes and removes files without end") {
  const Scratch scratch;
  SKIP_UNLESS(has_birth_times(scratch), "the file system records no birth times");
  Ledger& ledger = Ledger::of(scratch.path("own"));
  ledger.open_for_writing();
  record_in_ledger(ledger, scratch, "kept");
  const std::string path = scratch.path("fleeting");
  int made = 0;
  // Files that are born in one tick of the clock may share an identity, so each batch is alive at once.
  for (size_t largest = 0; made < 400'000;) {
    for (int i = 0; i < 1000; ++i, ++made) {
      const std::string name = cat(path, i);
      ledger.record(AT_FDCWD, name, name, [&] { return mknod(name.c_str(), S_IFREG | 0600, 0); });
    }
    for (int i = 0; i < 1000; ++i) unlink(cat(path, i).c_str());
    struct stat status {};
    REQUIRE(stat(scratch.path("own.made").c_str(), &status) == 0);
    if (std::cmp_less(status.st_size, largest)) break;
    largest = status.st_size;
  }
  CHECK(made < 400'000);
  CHECK(ledger.was_made_by_command(scratch.path("kept")));
}

TEST_CASE("a report keeps a bounded number of denials and a bounded amount of their text") {
  const size_t length = GENERATE(size_t{10}, size_t{30'000});
  Report report;
  for (size_t i = 0; i <= Report::kMaxKept; ++i) {
    const std::string target = cat(i + 10'000, std::string(length - 5, 'x'));
    report.add({DenialKind::kWrite, target, "", "", target});
  }
  report.add({DenialKind::kWrite, cat(10'000, std::string(length - 5, 'x'))});
  report.add({DenialKind::kLimit, "memory"});
  const std::vector<CountedDenial> kept = report.denials();
  CHECK(kept.size() - 1 == std::min(Report::kMaxKept, (Report::kMaxKeptBytes / (2 * length)) + 1));
  CHECK(kept.front().count == 2);
  CHECK(kept.back().denial.target == "memory");
}

}  // namespace policyc::test
