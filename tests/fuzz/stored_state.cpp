#include "tests/fuzz/stored_state.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "base/files.h"
#include "base/sha256.h"
#include "base/text.h"
#include "runtime/sandbox/placeholder_journal.h"
#include "state/approvals.h"
#include "state/ledger.h"
#include "state/log.h"
#include "state/memo_store.h"
#include "state/session.h"
#include "state/task_record.h"
#include "state/trust.h"
#include "state/trusted_settings.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

namespace policyc::fuzz {
namespace {

/// Each has a folder of its own, in which `write` makes one file.
struct StoredFormat {
  void (*write)(const std::string& folder);
  void (*read)(const std::string& folder, bool is_intact);
};

std::string stored_session_id() { return Session::id_for("agent", "id", "/w"); }

const StoredFormat kStoredFormats[] = {
    {[](const std::string& folder) { TrustRecord(folder, "/w").grant(sha256_hex("a")); },
     [](const std::string& folder, bool is_intact) {
       const Trust trust = TrustRecord(folder, "/w").check(sha256_hex("a"));
       require((trust == Trust::kTrusted) == is_intact, "only an intact record gives trust");
     }},
    {[](const std::string& folder) {
       const Approvals approvals(folder, "/w");
       const UniqueFd lock = approvals.lock();
       approvals.write({"example.com:443"});
     },
     [](const std::string& folder, bool is_intact) {
       require(Approvals(folder, "/w").read().hosts.empty() != is_intact, "only an intact record approves a host");
     }},
    {[](const std::string& folder) {
       TrustedSettings(folder, "/w").grant("/w/a.json", {"one", "two"});
     },
     [](const std::string& folder, bool is_intact) {
       require(TrustedSettings(folder, "/w").lines("/w/a.json").size() == 2 || !is_intact, "trusted lines are kept");
     }},
    {[](const std::string& folder) {
       Session::create(folder, stored_session_id(), {{"agent", "claude"}});
     },
     [](const std::string& folder, bool /*is_intact*/) {
       require(Session::load(folder, stored_session_id()).has_value(), "a damaged session is not taken for none");
     }},
    {[](const std::string& folder) { append_to_log(folder, {{.kind = "command", .target = "ls"}}); },
     [](const std::string& folder, bool /*is_intact*/) {
       for (const LogEntry& entry : read_log(folder)) {
         require(nlohmann::json::accept(as_json_line(entry)), "an entry of the log prints as JSON");
       }
     }},
    {[](const std::string& folder) {
       const TaskRecord record(folder, "/w");
       const UniqueFd turn = record.take_turn([] {});
       record.write({.done = SetupDigests{"a", "b", "c", "d", "e"}});
     },
     [](const std::string& folder, bool /*is_intact*/) {
       const SetupState state = TaskRecord(folder, "/w").read();
       require(!state.done || !state.unsearched_since, "a set-up is not both done and begun");
     }},
    {[](const std::string& folder) {
       PlaceholderJournal(folder, true).add({"/w/.mcp.json", "1:2"});
     },
     [](const std::string& folder, bool /*is_intact*/) {
       PlaceholderJournal(folder, false).sweep([](const PlaceholderJournal::Entry& entry) {
         require(entry.path.starts_with('/'), "a placeholder's path is absolute");
         return false;
       });
     }},
    {[](const std::string& folder) { put_file(folder + "/private.made", cat("1 2 3 4 0 /tmp/a", '\0')); },
     [](const std::string& folder, bool /*is_intact*/) {
       Ledger& ledger = Ledger::of(folder + "/private");
       ledger.open_for_writing();
       require(!ledger.was_made_by_command(folder), "a damaged ledger does not claim a folder");
     }},
    {[](const std::string& folder) {
       make_folders(folder);
       MemoStore(folder).save("key", "result");
     },
     [](const std::string& folder, bool is_intact) {
       require(MemoStore(folder).load("key").has_value() == is_intact, "only an intact result of a search is used");
     }},
};

struct StoredFile {
  std::string folder;
  std::string path;
  std::string content;
};

std::vector<StoredFile> write_stored_files() {
  std::vector<StoredFile> files;
  for (const StoredFormat& format : kStoredFormats) {
    StoredFile& file = files.emplace_back(StoredFile{scratch_path(cat("state", files.size()))});
    format.write(file.folder);
    for (const auto& entry : std::filesystem::recursive_directory_iterator(file.folder)) {
      if (entry.is_regular_file() && entry.file_size() > 0) file.path = entry.path();
    }
    file.content = *read_file(file.path, 4096);
  }
  return files;
}

}  // namespace

void check_damaged_state(std::string_view input) {
  static const std::vector<StoredFile> files = write_stored_files();
  const size_t index = take_choice(input, files.size());
  const StoredFile& file = files[index];
  const size_t kept = take_choice(input, 256);
  const std::string content = cat(file.content.substr(0, kept), input);
  put_file(file.path, content);
  kStoredFormats[index].read(file.folder, content == file.content);
}

}  // namespace policyc::fuzz
