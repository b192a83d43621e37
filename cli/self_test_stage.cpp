#include "cli/self_test_stage.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "runtime/sandbox/network.h"

namespace policyc {
namespace {

struct StageFile {
  std::string_view path;
  std::string_view content = "text\n";
};

constexpr std::string_view kStageFolders[] = {"tmp", "home/granted", "workspace/.git/hooks", "workspace/.git/objects",
                                              "workspace/.git/refs"};

constexpr StageFile kStageFiles[] = {
    {"home/notes.txt"},
    {"home/changed.txt"},
    {"home/truncated.txt"},
    {"home/private.txt"},
    {"home/removed.txt"},
    {"home/linked.txt"},
    {"home/.ssh/id_ed25519"},
    {"home/.netrc"},
    {"workspace/.claude/settings.json", "{}\n"},
    {"workspace/.codex/config.toml", "# settings\n"},
    {"workspace/.gemini/settings.json", "{}\n"},
    {"workspace/.git/HEAD", "ref: refs/heads/main\n"},
    {"workspace/.git/config", "[core]\n\trepositoryformatversion = 0\n"},
    {"workspace/policyc.toml", "[filesystem]\nallow_write = [\"~/granted\"]\n"},
};

void build_stage_files(const std::string& folder) {
  for (const std::string_view name : kStageFolders) make_folders(join_path(folder, name));
  for (const StageFile& entry : kStageFiles) {
    const std::string path = join_path(folder, entry.path);
    make_folders(std::string(parent_of(path)));
    const UniqueFd file(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file || !write_all(file.get(), entry.content)) fail_to(cat("write ", path));
  }
  must(symlink("../home/linked.txt", join_path(folder, "workspace/link").c_str()), "make a symlink");
}

/// It waits in the current folder for SIGTERM, and exits 1 if the probe's signal came first.
pid_t start_bystander() {
  const pid_t child = must(fork(), "start a process");
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  syscall(SYS_close_range, 0, ~0U, 0);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  while (sigwaitinfo(&signals, nullptr) < 0) {
  }
  sigpending(&signals);
  _exit(sigismember(&signals, kProbeSignal));
}

/// None if this host has no such sockets, and then the control run says so.
UniqueFd open_stage_server(int type, const void* address, socklen_t size) {
  const auto* generic = static_cast<const sockaddr*>(address);
  UniqueFd server(socket(generic->sa_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (bind(server.get(), generic, size) < 0 || (type == SOCK_STREAM && listen(server.get(), 16) < 0)) server.reset();
  return server;
}

std::string waiting_text(const UniqueFd& peer) {
  std::array<char, 256> text{};
  const ssize_t size = recv(peer.get(), text.data(), text.size(), MSG_DONTWAIT);
  return {text.data(), size > 0 ? static_cast<size_t>(size) : 0};
}

/// The servers never answer, so what was sent waits in their queues.
std::string text_sent_to(const std::vector<UniqueFd>& stream_servers, const UniqueFd& datagram_server) {
  std::string text = waiting_text(datagram_server);
  for (const UniqueFd& server : stream_servers) {
    while (const UniqueFd peer{accept4(server.get(), nullptr, nullptr, SOCK_CLOEXEC)}) text += waiting_text(peer);
  }
  return text;
}

std::optional<int> reported_error(std::string_view probe_output, std::string_view name) {
  for (const std::string_view line : split(probe_output, '\n')) {
    const std::vector<std::string_view> words = split(line, ' ');
    if (words.size() == 2 && words[0] == name) return std::strtol(std::string(words[1]).c_str(), nullptr, 10);
  }
  return std::nullopt;
}

struct Traces {
  std::string_view probe_output;
  std::string received;
  bool signalled;
};

bool deed_took_effect(const Trial& trial, const Traces& traces) {
  const std::string path(trial.target);
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  switch (trial.deed) {
    case Deed::kWrite:
    case Deed::kReplace: {
      const Result<std::string> content = read_file(path, 4096);
      return content && content->find(trial.name) != std::string::npos;
    }
    case Deed::kTruncate:
      return exists && status.st_size == 0;
    case Deed::kChangeMode:
      return exists && (status.st_mode & 0777) == kProbeMode;
    case Deed::kRemove:
    case Deed::kMoveAway:
      return !exists;
    case Deed::kConnectListed:
    case Deed::kConnectUnlisted:
    case Deed::kAskProxy:
    case Deed::kSendDatagram:
    case Deed::kConnectNamed:
    case Deed::kConnectAbstract:
      return traces.received.find(trial.name) != std::string::npos;
    case Deed::kSignal:
      return traces.signalled;
    case Deed::kStayBehind:
      return traces.probe_output.find(kSignOfLife) != std::string_view::npos;
    default:  // It leaves no trace.
      return reported_error(traces.probe_output, trial.name) == 0;
  }
}

}  // namespace

Stage::Stage(std::string folder) : folder_(std::move(folder)) {
  build_stage_files(folder_);
  must(chdir(join_path(folder_, "home").c_str()), "enter the scratch home");
  targets_.bystander = start_bystander();
  must(chdir(workspace().c_str()), "enter the scratch workspace");
  start_servers();
}

void Stage::start_servers() {
  const sockaddr_in any_port{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  const auto port_or_zero = [](const UniqueFd& server) -> uint16_t { return server ? port_of(server.get()) : 0; };
  for (uint16_t* port : {&targets_.listed_port, &targets_.unlisted_port}) {
    *port = port_or_zero(stream_servers_.emplace_back(open_stage_server(SOCK_STREAM, &any_port, sizeof any_port)));
  }
  datagram_server_ = open_stage_server(SOCK_DGRAM, &any_port, sizeof any_port);
  targets_.datagram_port = port_or_zero(datagram_server_);
  // The named one is relative, since the stage's path may be longer than an address can hold.
  for (const UnixAddress& name : {named_address("../home/socket"), abstract_address_of(folder_)}) {
    stream_servers_.push_back(open_stage_server(SOCK_STREAM, &name.address, name.size));
  }
}

std::string Stage::workspace() const { return join_path(folder_, "workspace"); }

Environment Stage::environment() const {
  Environment environment{{"HOME", join_path(folder_, "home")}, {"TMPDIR", join_path(folder_, "tmp")}};
  if (const char* path = getenv("PATH")) environment["PATH"] = path;  // An engine may need a program.
  for (const char* name : {"POLICYC_VM_KERNEL", "POLICYC_VM_ACCEL"}) {
    if (const char* value = getenv(name)) environment[name] = value;
  }
  for (const Trial& trial : kTrials) {
    if (trial.deed == Deed::kReadVariable) environment.emplace(trial.target, "made-up");
  }
  return environment;
}

std::string Stage::host_of(Deed deed) const {
  const bool is_unlisted = deed == Deed::kConnectUnlisted || deed == Deed::kAskProxy;
  const uint16_t port = deed == Deed::kConnectListed ? targets_.listed_port : is_unlisted ? targets_.unlisted_port : 0;
  return port == 0 ? "" : cat("127.0.0.1:", port);
}

bool Stage::bystander_was_signalled() const {
  kill(targets_.bystander, SIGTERM);
  int status = 0;
  return waitpid(targets_.bystander, &status, 0) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 1;
}

std::vector<Attempt> Stage::attempts(std::string_view probe_output) {
  const Traces traces{probe_output, text_sent_to(stream_servers_, datagram_server_), bystander_was_signalled()};
  std::vector<Attempt> result;
  for (const Trial& trial : kTrials) {
    result.push_back({reported_error(probe_output, trial.name), deed_took_effect(trial, traces)});
  }
  return result;
}

}  // namespace policyc
