#include "runtime/sandbox/process_tree.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <map>

#include "base/file_view.h"
#include "base/files.h"
#include "base/text.h"

namespace policyc {
namespace {

/// The state's letter, the parent and the later fields of a `stat` file. Empty if there is no such thread.
std::string stat_after_name(const std::string& path) {
  const Result<std::string> line = read_file(path, 4096);
  const size_t name_end = line ? line->rfind(") ") : std::string::npos;  // The name may hold anything.
  return name_end == std::string::npos ? std::string() : line->substr(name_end + 2);
}

/// 0 if there is no such thread.
pid_t parent_process_of(pid_t thread) {
  const std::string fields = stat_after_name(cat("/proc/", thread, "/stat"));
  return fields.empty() ? 0 : static_cast<pid_t>(std::strtol(fields.c_str() + 1, nullptr, 10));
}

}  // namespace

void adopt_orphans() { must(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt the command's orphans"); }

bool is_command_thread(pid_t thread) {
  constexpr int kMaxGenerations = 4096;
  for (int i = 0; i < kMaxGenerations && thread > 0; ++i) {
    thread = parent_process_of(thread);
    if (thread == getpid()) return true;
  }
  return false;
}

std::vector<pid_t> command_processes() {
  std::multimap<pid_t, pid_t> children;
  if (const Result<std::vector<FolderEntry>> entries = disk().list("/proc")) {
    for (const FolderEntry& entry : *entries) {
      const auto pid = static_cast<pid_t>(std::strtol(entry.name.c_str(), nullptr, 10));
      if (pid > 0 && pid != getpid()) children.emplace(parent_process_of(pid), pid);
    }
  }
  std::vector<pid_t> found;
  for (size_t next = 0; next <= found.size(); ++next) {
    const auto [first, last] = children.equal_range(next == 0 ? getpid() : found[next - 1]);
    for (auto child = first; child != last; ++child) found.push_back(child->second);
  }
  return found;
}

bool may_be_at_work(const std::vector<pid_t>& processes) {
  constexpr size_t kMaxThreadsRead = 500;  // The caller keeps no watch meanwhile.
  const std::string own_thread = std::to_string(gettid());
  size_t read = 0;
  for (const pid_t process : processes) {
    const std::string folder = cat("/proc/", process, "/task");
    const Result<std::vector<FolderEntry>> threads = disk().list(folder);
    if (!threads) continue;
    for (const FolderEntry& entry : *threads) {
      if (entry.name == own_thread) continue;
      // For /proc/TID/stat, the kernel would sum over all the process's threads each time.
      const std::string fields = stat_after_name(cat(folder, '/', entry.name, "/stat"));
      if (fields.starts_with('R') || fields.starts_with('D') || ++read == kMaxThreadsRead) return true;
    }
  }
  return false;
}

bool reap_ended_children() {
  pid_t child = 0;
  while ((child = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0) {
  }
  return child == 0;
}

void signal_commands(int number) {
  if (getpid() == 1) {
    kill(-1, number);
    return;
  }
  for (const pid_t pid : command_processes()) kill(pid, number);
}

void end_all_commands() {
  const timespec pause{0, 200'000};
  while (reap_ended_children()) {
    signal_commands(SIGKILL);  // Again each time, as one may have forked since it was listed.
    nanosleep(&pause, nullptr);
  }
}

}  // namespace policyc
