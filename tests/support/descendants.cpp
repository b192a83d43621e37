#include "tests/support/descendants.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"
#include "base/text.h"

namespace policyc::test {
namespace {

std::vector<pid_t> child_ids_of(pid_t parent) {
  const Result<std::string> text = read_file(cat("/proc/", parent, "/task/", parent, "/children"), 1 << 20);
  std::vector<pid_t> ids;
  if (!text) return ids;
  for (const std::string_view id : split(*text, ' ')) ids.push_back(std::stoi(std::string(id)));
  return ids;
}

std::string status_field(const std::string& status, std::string_view name) {
  const size_t start = status.find(cat(name, ":\t")) + name.size() + 2;
  return status.substr(start, status.find('\n', start) - start);
}

bool has_ended(const UniqueFd& handle) {
  pollfd ended{handle.get(), POLLIN, 0};
  return poll(&ended, 1, 0) != 0;
}

}  // namespace

bool Descendant::kill() const {
  return !has_ended(handle) && syscall(SYS_pidfd_send_signal, handle.get(), SIGKILL, nullptr, 0) == 0;
}

std::vector<Descendant> living_children_of(pid_t parent) {
  std::vector<Descendant> children;
  for (const pid_t pid : child_ids_of(parent)) {
    UniqueFd handle(syscall(SYS_pidfd_open, pid, 0));
    const Result<std::string> status = read_file(cat("/proc/", pid, "/status"), 1 << 20);
    // If the pinned process lives now, the status was its own.
    if (!handle || !status || has_ended(handle) || status_field(*status, "PPid") != cat(parent)) continue;
    children.push_back(
        {pid, std::move(handle), status_field(*status, "Name"), status_field(*status, "NSpid").ends_with("\t1")});
  }
  return children;
}

Orphanage::Orphanage() { must(prctl(PR_SET_CHILD_SUBREAPER, 1), "adopt orphans"); }

Orphanage::~Orphanage() {
  while (waitpid(-1, nullptr, WNOHANG | __WALL) >= 0) {
    for (const Descendant& child : living_children_of(getpid())) child.kill();
  }
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

void Orphanage::reap(const std::vector<pid_t>& own) const {
  for (const pid_t child : child_ids_of(getpid())) {
    if (std::ranges::count(own, child) == 0) waitpid(child, nullptr, WNOHANG | __WALL);
  }
}

std::string Orphanage::survivors() const {
  for (int waited = 0; waited < 20'000; ++waited) {
    reap();
    if (child_ids_of(getpid()).empty()) return {};
    usleep(1000);
  }
  std::string names;
  for (const Descendant& child : living_children_of(getpid())) names += cat(child.name, ' ', child.pid, '\n');
  return names;
}

}  // namespace policyc::test
