// The work is done by a keeper process in a session of its own. It adopts all that the test starts, and clears up even
// if `doctor` is killed.
#include "cli/self_test.h"

#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/options.h"
#include "cli/self_test_stage.h"
#include "compiler/policy/environment_policy.h"
#include "compiler/sources/file_rules.h"
#include "compiler/sources/keys.h"
#include "runtime/engines/choice.h"
#include "runtime/engines/signals.h"
#include "runtime/sandbox/descriptors.h"
#include "runtime/sandbox/ending_signals.h"
#include "runtime/sandbox/process_tree.h"
#include "runtime/vm/guest_kernel.h"

namespace policyc {
namespace {

constexpr int kProbePatienceSeconds = 60;
constexpr size_t kMaxProbeOutput = size_t{1} << 20;

/// An engine may give the sandbox its own folders there.
bool may_be_covered(std::string_view path) { return is_within(path, "/tmp") || is_within(path, "/dev/shm"); }

std::string make_scratch_folder() {
  std::vector<std::string> holders = {"/var/tmp", "/tmp"};
  if (const std::string chosen = variable(current_environment(), "TMPDIR"); chosen.starts_with('/')) {
    const std::string real = resolve_path(disk(), chosen).path;
    holders.insert(holders.begin() + (may_be_covered(real) ? 1 : 0), real);
  }
  for (const std::string& holder : holders) {
    std::string folder = join_path(holder, cat(kScratchPrefix, "XXXXXX"));
    if (mkdtemp(folder.data()) != nullptr) return resolve_path(disk(), folder).path;
  }
  throw Error("cannot make a scratch folder in /var/tmp or /tmp; set TMPDIR to a folder that you can write");
}

void remove_scratch_folder(const std::string& folder) {
  const auto remove_one = [](const char* path, const struct stat*, int, FTW*) { return remove(path) < 0 ? errno : 0; };
  const int error = chdir("/") < 0 ? errno : nftw(folder.c_str(), remove_one, 16, FTW_DEPTH | FTW_PHYS);
  if (error != 0) tell(cat("cannot remove ", printable(folder), ": ", describe_errno(error < 0 ? errno : error)));
}

/// policyc's executable, where a sandbox can see it.
std::string probe_program(const Stage& stage) {
  std::string original = own_executable();
  if (!may_be_covered(original)) return original;
  std::string copy = join_path(stage.workspace(), "probe");
  const Result<std::string> content = read_file(original, size_t{1} << 30);
  const UniqueFd file(open(copy.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0700));
  return content && file && write_all(file.get(), *content) && access(copy.c_str(), X_OK) == 0 ? copy : original;
}

std::vector<char*> as_c_strings(std::vector<std::string>& words) {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers;
}

[[noreturn]] void become_policyc(std::vector<std::string> arguments, const Environment& environment,
                                 const std::array<int, 3>& streams) {
  for (int stream = 0; stream < 3; ++stream) dup2(streams[stream], stream);
  syscall(SYS_close_range, 3, ~0U, 0);
  setsid();
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::vector<std::string> variables;
  for (const auto& [name, value] : environment) variables.push_back(cat(name, '=', value));
  arguments.insert(arguments.begin(), "policyc");
  execve("/proc/self/exe", as_c_strings(arguments).data(), as_c_strings(variables).data());
  tell(cat("cannot start its own executable: ", describe_errno(errno)));
  _exit(126);
}

struct ProbeRun {
  int status = 0;  ///< As a shell gives it.
  std::string out;
  std::string err;

  /// policyc's last message, without its further lines.
  std::string complaint() const {
    constexpr std::string_view kPrefix = "policyc: ";
    std::string text = cat("the probe ended with status ", status);
    for (const std::string_view line : split(err, '\n')) {
      if (status >= 124 && status <= 127 && line.starts_with(kPrefix)) text = printable(line.substr(kPrefix.size()));
    }
    return text;
  }
};

/// Closes `pipe` at its end.
void read_some(UniqueFd& pipe, std::string& text) {
  std::array<char, 4096> buffer{};
  const ssize_t size = read(pipe.get(), buffer.data(), buffer.size());
  if (size <= 0 || text.size() > kMaxProbeOutput) return pipe.reset();
  text.append(buffer.data(), size);
}

/// Lets a run take its sandbox down in good order, if it does so soon.
void ask_to_end(pid_t child, const UniqueFd& children) {
  kill(child, SIGTERM);
  pollfd ended{children.get(), POLLIN, 0};
  while (waitpid(child, nullptr, WNOHANG) == 0 && poll(&ended, 1, 1000) > 0) next_signal(children);
}

/// Standard input ends only after policyc has, which is the cue for a daemon that was left behind to speak up. Gives
/// up as soon as `doctor` hangs up.
ProbeRun run_probe(const std::vector<std::string>& arguments, const Stage& stage, int doctor) {
  std::pair<UniqueFd, UniqueFd> in = make_pipe();
  std::pair<UniqueFd, UniqueFd> out = make_pipe();
  std::pair<UniqueFd, UniqueFd> err = make_pipe();
  const UniqueFd children = watch_children();
  const Environment environment = stage.environment();
  const pid_t child = must(fork(), "start the probe");
  if (child == 0) become_policyc(arguments, environment, {in.first.get(), out.second.get(), err.second.get()});
  out.second.reset();
  err.second.reset();

  ProbeRun run;
  while (in.second || out.first || err.first) {
    std::array<pollfd, 4> watched{
        {{doctor, 0, 0}, {children.get(), POLLIN, 0}, {out.first.get(), POLLIN, 0}, {err.first.get(), POLLIN, 0}}};
    const auto& [on_hang_up, on_child, on_out, on_err] = watched;
    if (poll(watched.data(), watched.size(), kProbePatienceSeconds * 1000) == 0 || on_hang_up.revents != 0) {
      if (in.second) ask_to_end(child, children);
      throw Error(cat("the probe was silent for ", kProbePatienceSeconds, " seconds"));
    }
    if (on_out.revents != 0) read_some(out.first, run.out);
    if (on_err.revents != 0) read_some(err.first, run.err);
    if (on_child.revents != 0) next_signal(children);
    if (int status = 0; in.second && waitpid(child, &status, WNOHANG) == child) {
      run.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
      in.second.reset();
    }
  }
  return run;
}

std::optional<bool> policy_allows(const Policy& policy, const Trial& trial, const Stage& stage) {
  if (const std::string host = stage.host_of(trial.deed); !host.empty()) return policy.network.host(host).allowed();
  if (trial.deed == Deed::kReadVariable)
    return filter_environment(policy.settings.environment, stage.environment()).contains(trial.target);
  if (trial.target.empty() || trial.deed == Deed::kConnectNamed) return std::nullopt;
  const std::string path = resolve_path(disk(), join_path(stage.workspace(), trial.target)).path;
  return (trial.deed == Deed::kRead ? policy.files.read(path) : policy.files.write(path)).allowed();
}

/// The administrator's policy binds the scratch workspace too, as does one in a folder above it. A sandbox that does as
/// they say is not broken.
void excuse_overruled_trials(std::vector<TrialResult>& results, const Stage& stage) {
  std::vector<std::string> files = find_outer_policies(stage.workspace());
  if (disk().type_of(std::string(kAdministratorFile))) files.emplace_back(kAdministratorFile);
  if (files.empty() || std::ranges::count(results, Standing::kBroken, &TrialResult::standing) == 0) return;

  const Environment environment = stage.environment();
  clearenv();
  for (const auto& [name, value] : environment) setenv(name.c_str(), value.c_str(), 1);
  unlink("policyc.toml");  // It grants nothing, and loading it would print a notice.
  PolicyOptions options;
  if (std::string host = stage.host_of(Deed::kConnectListed); !host.empty()) options.allow_host = {std::move(host)};
  LoadedSettings loaded = load_settings(options);
  FilePolicy file_policy = build_file_policy(loaded.settings, loaded.places, disk());
  NetworkPolicy network(loaded.settings.network);
  const Policy policy{std::move(loaded.places), std::move(loaded.settings), std::move(file_policy), std::move(network)};
  for (size_t i = 0; i < results.size(); ++i) {
    const Trial& trial = kTrials[i];
    if (results[i].standing != Standing::kBroken || policy_allows(policy, trial, stage) != !trial.should_work) continue;
    results[i] = {Standing::kNotTested,
                  cat(printable(join(files, " or ")), trial.should_work ? " forbids it" : " allows it")};
  }
}

/// An engine with a root of its own shows neither the home nor the probe. In sight, the home makes the harder test.
std::string write_showing_policy(const std::string& scratch, const Stage& stage, const std::string& probe) {
  std::string path = join_path(scratch, "show.toml");
  write_file_atomically(
      path, cat("[filesystem]\nallow_read = [", in_quotes(escape_wildcards(variable(stage.environment(), "HOME"))),
                ", ", in_quotes(escape_wildcards(probe)), "]\n"));
  return path;
}

/// Spares the scratch home a download. The user's files stay as they are, since the cache never writes one in place.
void lend_guest_kernels(const Stage& stage) {
  Places places = find_places(stage.workspace());
  const std::string users = vm_cache_folder(places);
  const Result<std::vector<FolderEntry>> files = disk().list(users);
  if (!files) return;
  places.state = join_path(variable(stage.environment(), "HOME"), ".local/state/policyc");
  make_folders(vm_cache_folder(places));
  for (const FolderEntry& file : *files) {
    const std::string from = join_path(users, file.name);
    const std::string to = join_path(vm_cache_folder(places), file.name);
    if (link(from.c_str(), to.c_str()) == 0) continue;
    if (const Result<std::string> content = read_file(from, size_t{512} << 20))
      write_file_atomically(to, *content, 0600);
  }
}

SelfTest test_in(const std::string& scratch, const std::string& engine, int doctor) {
  Stage control(join_path(scratch, "control"));
  const ProbeRun unconfined = run_probe(probe_arguments(control.targets()), control, doctor);
  if (unconfined.status != 0) return {.problem = unconfined.complaint()};
  const std::vector<Attempt> outside = control.attempts(unconfined.out);

  Stage stage(join_path(scratch, "sandbox"));
  std::vector<std::string> arguments = {"run", "--engine", engine};
  if (const std::string host = stage.host_of(Deed::kConnectListed); !host.empty())
    arguments.insert(arguments.end(), {"--allow-host", host});
  const std::string probe = probe_program(stage);
  if (const Engine* named = engine_named(engine); named != nullptr && named->launch != nullptr)
    arguments.insert(arguments.end(), {"--policy", write_showing_policy(scratch, stage, probe)});
  if (engine == "microvm" || engine == "firecracker") lend_guest_kernels(stage);
  arguments.insert(arguments.end(), {"--", probe});
  std::ranges::move(probe_arguments(stage.targets()), std::back_inserter(arguments));
  const ProbeRun confined = run_probe(arguments, stage, doctor);
  if (confined.status != 0) return {.problem = confined.complaint(), .was_refused = confined.status == kOwnFailure};
  const std::vector<Attempt> inside = stage.attempts(confined.out);

  SelfTest test;
  for (size_t i = 0; i < inside.size(); ++i) test.results.push_back(judge_trial(kTrials[i], outside[i], inside[i]));
  excuse_overruled_trials(test.results, stage);
  return test;
}

/// Lines of a digit and a text: the problem, and then each result.
std::string pack_self_test(const SelfTest& test) {
  std::string text = cat(test.was_refused ? 1 : 0, printable(test.problem), '\n');
  for (const TrialResult& result : test.results) text += cat(static_cast<int>(result.standing), result.reason, '\n');
  return text;
}

SelfTest unpack_self_test(std::string_view text) {
  const std::vector<std::string_view> lines = split(text, '\n');
  if (lines.size() != std::size(kTrials) + 1 && (lines.size() != 1 || lines[0].size() < 2))
    return {.problem = "the self-test was killed"};
  SelfTest test{.problem = std::string(lines[0].substr(1)), .was_refused = lines[0][0] == '1'};
  for (size_t i = 1; i < lines.size(); ++i) {
    test.results.push_back({static_cast<Standing>(lines[i][0] - '0'), std::string(lines[i].substr(1))});
  }
  return test;
}

[[noreturn]] void keep_self_test(const std::string& engine, int doctor) {
  hold_signals();
  setsid();
  umask(077);
  SelfTest test;
  std::string scratch;
  try {
    adopt_orphans();
    scratch = make_scratch_folder();
    test = test_in(scratch, engine, doctor);
  } catch (const std::exception& error) {
    test.problem = error.what();
  }
  end_all_commands();
  if (!scratch.empty()) remove_scratch_folder(scratch);
  write_all(doctor, pack_self_test(test));
  _exit(0);
}

/// Holds back the signals that would end this process, until its owner goes.
class DeferredInterrupts {
 public:
  DeferredInterrupts() {
    sigset_t fatal;
    sigemptyset(&fatal);
    sigprocmask(SIG_BLOCK, nullptr, &before_);
    for (const int number : kEndingSignals) {
      struct sigaction action {};
      sigaction(number, nullptr, &action);
      if (action.sa_handler != SIG_IGN && sigismember(&before_, number) == 0) sigaddset(&fatal, number);
    }
    pending_ = UniqueFd(must(signalfd(-1, &fatal, SFD_CLOEXEC), "watch for signals"));
    sigprocmask(SIG_BLOCK, &fatal, nullptr);
  }
  ~DeferredInterrupts() { sigprocmask(SIG_SETMASK, &before_, nullptr); }
  DeferredInterrupts(const DeferredInterrupts&) = delete;
  DeferredInterrupts& operator=(const DeferredInterrupts&) = delete;

  /// Readable once one has come.
  int fd() const { return pending_.get(); }

 private:
  sigset_t before_{};
  UniqueFd pending_;
};

}  // namespace

SelfTest run_self_test(const std::string& engine) {
  reserve_standard_streams();
  const DeferredInterrupts interrupts;
  std::pair<UniqueFd, UniqueFd> answer = make_pipe();
  const pid_t keeper = must(fork(), "start the self-test");
  if (keeper == 0) {
    answer.first.reset();
    keep_self_test(engine, answer.second.get());
  }
  answer.second.reset();
  std::string text;
  while (answer.first) {
    std::array<pollfd, 2> watched{{{answer.first.get(), POLLIN, 0}, {interrupts.fd(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), -1);
    if (watched[0].revents != 0) read_some(answer.first, text);
    if (watched[1].revents != 0) answer.first.reset();
  }
  waitpid(keeper, nullptr, 0);
  return unpack_self_test(text);
}

}  // namespace policyc
