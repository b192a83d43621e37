// A choice, then what a VM's guest controls (its disk, the link, requests for files), or damage to stored state.
#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/file_rules.h"
#include "runtime/guest/guest_job.h"
#include "runtime/guest/link.h"
#include "runtime/vm/changes.h"
#include "runtime/vm/view_server.h"
#include "runtime/vm/workspace_pack.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"
#include "tests/fuzz/stored_state.h"

namespace policyc::fuzz {
namespace {

constexpr std::string_view kHiddenContent = "content that is hidden";

/// A project on the disk, as it went into a VM. Nothing changes it afterwards.
struct PackedProject {
  PackedProject() {
    const std::string home = scratch_path("host");
    policy.places = {home + "/project", home, home + "/tmp", home + "/state", home + "/config", "/usr/bin/policyc"};
    const std::string& root = policy.places.workspace;
    for (const char* name :
         {"a.txt", "src/key.pem", "src/main.py", "migrations/1.sql", ".git/hooks/a", ".git/config"}) {
      put_file(join_path(root, name), "# text\n");
    }
    put_file(root + "/.git/HEAD", "ref: refs/heads/main\n");
    put_file(root + "/.env", kHiddenContent);
    put_file(home + "/private/key", kHiddenContent);
    must(symlink("../private", (root + "/link").c_str()), "make a link");
    policy.settings = sample_settings(policy.places);
    policy.files = build_file_policy(policy.settings, policy.places, disk());
    pack_workspace(policy, {}, memory_file().get(), packed);
  }

  Policy policy;
  PackedTree packed;
};

const PackedProject& packed_project() {
  static const PackedProject project;
  return project;
}

std::array<UniqueFd, 2> connected_pair() {
  std::array<int, 2> ends{};
  must(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), "make a socket pair");
  return {UniqueFd(ends[0]), UniqueFd(ends[1])};
}

/// Returns the other end, from which `bytes` can be read.
UniqueFd sent_through(UniqueFd& own_end, std::string_view bytes) {
  std::array<UniqueFd, 2> ends = connected_pair();
  own_end = std::move(ends[0]);
  must(send(own_end.get(), bytes.data(), bytes.size(), MSG_DONTWAIT), "send the input");
  shutdown(own_end.get(), SHUT_WR);
  return std::move(ends[1]);
}

/// The steps are judged, and not made.
void check_changes(const UniqueFd& changed) {
  const auto& [policy, packed] = packed_project();
  const GuestChanges changes = read_changes(changed.get(), packed, {});
  const JudgedChanges judged = judge_changes(policy, packed, changes, changed.get(),
                                             [](const Denial& denial) { require_printable(describe(denial)); });
  for (const std::string& notice : judged.notices) require_printable(notice);
  for (const ChangeStep& step : judged.steps) {
    require(step.path == clean_path(step.path) && is_within(step.path, policy.places.workspace),
            "a change stays in the workspace");
    const std::string_view relative = relative_to(step.path, policy.places.workspace);
    require(relative != ".env" && !relative.starts_with("migrations/") && !relative.starts_with(".git/hooks/") &&
                relative != "src/key.pem" && relative != ".mcp.json",
            "no change is to a protected path");
    require(relative != ".git/config" || step.vetted_text, "git's config changes only to vetted text");
  }
}

void check_raw_disk(std::string_view bytes) { check_changes(memory_file(bytes)); }

/// Each line is a kind, a mode, a path, a tab, and the content or target. The stream gets a valid checksum.
void check_records(std::string_view lines) {
  const UniqueFd changed = memory_file();
  ArchiveWriter writer(changed.get(), ArchiveKind::kChanges, {});
  for (std::string_view line : split(lines, '\n')) {
    ArchiveRecord record{.kind = static_cast<RecordKind>(take_choice(line, 6))};
    record.mode = 0111 * take_choice(line, 8);
    record.path = line.substr(0, line.find('\t'));
    line.remove_prefix(std::min(record.path.size() + 1, line.size()));
    if (record.kind == RecordKind::kLink) record.target = line;
    if (record.kind == RecordKind::kFile) record.size = line.size();
    writer.add(record, record.size > 0 ? memory_file(line).get() : -1);
  }
  writer.finish();
  check_changes(changed);
}

void check_link(std::string_view bytes) {
  UniqueFd guest;
  Link link(sent_through(guest, bytes), Link::End::kHost);
  link.attach(1, memory_file(), Link::Use::kSink);
  std::vector<UniqueFd> servers;
  std::vector<pollfd> others;
  for (Frame frame; link.is_open();) {
    link.turn(others, 0);
    while (link.receive(frame)) {
      require(frame.kind >= FrameKind::kOpen && frame.kind <= FrameKind::kFailed, "a message is of a known kind");
      if (frame.kind != FrameKind::kOpen) continue;
      require(frame.number >= Link::kFirstConnection, "a guest cannot reopen a standard stream");
      std::array<UniqueFd, 2> ends = servers.size() < 4 ? connected_pair() : std::array<UniqueFd, 2>();
      if (ends[0]) servers.push_back(std::move(ends[0]));
      link.accept(frame.number, std::move(ends[1]));
    }
  }
}

void check_job(std::string_view bytes) {
  const std::string encoded = encode_job(decode_job(bytes));
  require(decode_job(encoded).argv == decode_job(bytes).argv, "a job survives its encoding");
}

void check_view(std::string_view requests) {
  static const SystemView view(packed_project().policy.files, packed_project().policy.places.home);
  // The replies are read only afterwards, so they have to fit in the socket.
  requests = requests.substr(0, 48 * sizeof(fuse_in_header));
  UniqueFd guest;
  const UniqueFd host = sent_through(guest, cat('\0', requests));
  serve_view(view, host.get());
  shutdown(host.get(), SHUT_WR);
  const std::string replies = *read_all(guest.get(), size_t{1} << 20);
  const std::string_view mark = kHiddenContent.substr(kHiddenContent.size() - 6);
  require(replies.substr(0, sizeof(ViewGreeting)).find(mark) == std::string::npos, "what is hidden is not sent");
  for (size_t at = sizeof(ViewGreeting); at < replies.size();) {
    fuse_out_header header{};
    std::memcpy(&header, replies.data() + at, std::min(sizeof header, replies.size() - at));
    require(header.len >= sizeof header && header.len <= replies.size() - at && header.error <= 0, "a reply is whole");
    // The header repeats the request's number, which can spell anything.
    const std::string body = replies.substr(at + sizeof header, header.len - sizeof header);
    require(body.find(mark) == std::string::npos, "what is hidden is not sent");
    at += header.len;
  }
}

constexpr Target kVmChecks[] = {check_raw_disk, check_records, check_link, check_job, check_view, check_damaged_state};

}  // namespace

void fuzz_vm(std::string_view input) {
  const Target check = kVmChecks[take_choice(input, std::size(kVmChecks))];
  try {
    check(input);
  } catch (const Error& error) {
    require_printable(error.what());
  }
}

}  // namespace policyc::fuzz
