#include "compiler/targets/seccomp.h"

#include <fcntl.h>
#include <linux/audit.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>
#include <set>

#include "base/text.h"
#include "compiler/targets/seccomp_compile.h"
#include "tests/support/catch.h"

namespace policyc::test {
namespace {

struct FilterRun {
  uint32_t action = 0;
  bool read_arguments = false;
  int steps = 0;
};

/// Runs a filter as the kernel would.
FilterRun run_filter(const std::vector<sock_filter>& program, const seccomp_data& call) {
  const auto words = std::bit_cast<std::array<uint32_t, sizeof call / 4>>(call);
  FilterRun run;
  uint32_t value = 0;
  for (size_t at = 0;; ++at, ++run.steps) {
    const sock_filter& step = program.at(at);
    switch (step.code) {
      case BPF_LD | BPF_W | BPF_ABS:
        value = words.at(step.k / 4);
        run.read_arguments |= step.k > offsetof(seccomp_data, arch);
        break;
      case BPF_LD | BPF_IMM:
        value = step.k;
        break;
      case BPF_ALU | BPF_AND | BPF_K:
        value &= step.k;
        break;
      case BPF_JMP | BPF_JA:
        at += step.k;
        break;
      case BPF_JMP | BPF_JEQ | BPF_K:
        at += value == step.k ? step.jt : step.jf;
        break;
      case BPF_JMP | BPF_JGT | BPF_K:
        at += value > step.k ? step.jt : step.jf;
        break;
      case BPF_JMP | BPF_JGE | BPF_K:
        at += value >= step.k ? step.jt : step.jf;
        break;
      case BPF_RET | BPF_K:
        run.action = step.k;
        return run;
      default:
        FAIL("unknown instruction " << step.code);
    }
  }
}

using CallArguments = std::array<uint64_t, 4>;

struct FilterUnderTest {
  explicit FilterUnderTest(HostFacts facts, const SyscallSettings& settings = {}, SeccompOptions options = {})
      : host(facts), plan(lower_seccomp(settings, facts, options)) {}

  seccomp_data call(int number, CallArguments arguments = {}) const {
    return {number, audit_architecture(host.architecture), 0, {arguments[0], arguments[1], arguments[2], arguments[3]}};
  }

  seccomp_data call(std::string_view name, CallArguments arguments = {}) const {
    const std::vector<Syscall>& calls = syscalls_of(host.architecture);
    const auto found = std::ranges::find(calls, name, &Syscall::name);
    if (found == calls.end()) FAIL("no such call: " << name);
    return call(static_cast<int>(found - calls.begin()), arguments);
  }

  /// "allowed", "errno N", "supervised" or "refused NAME".
  std::string fate(const seccomp_data& data) const {
    const uint32_t action = run_filter(plan.program(), data).action;
    if (action == SECCOMP_RET_ALLOW) return "allowed";
    if ((action & SECCOMP_RET_ACTION_FULL) == SECCOMP_RET_ERRNO) return cat("errno ", action & SECCOMP_RET_DATA);
    if (action != SECCOMP_RET_USER_NOTIF) return cat("action ", action);
    const std::optional<RefusedCall> refused = plan.refusal(data);
    return refused ? "refused " + refused->name : "supervised";
  }
  std::string fate(std::string_view name, CallArguments arguments = {}) const { return fate(call(name, arguments)); }

  HostFacts host;
  SeccompPlan plan;
};

Architecture each_architecture() { return GENERATE(Architecture::kX64, Architecture::kArm64); }

Rules syscall_rules(const std::string& key, const std::vector<std::string>& names) {
  Rules rules;
  for (const std::string& name : names) rules.push_back({key, name, {"policyc.toml", 7}});
  return rules;
}

/// Values on both sides of every edge of `test`.
std::set<uint64_t> edge_values(const ArgumentTest& test) {
  if (test.kind == ArgumentTest::Kind::kAlways) return {0};
  std::set<uint64_t> values = {UINT32_MAX};
  for (uint64_t small = 0; small < 48; ++small) values.insert(small);
  for (int bit = 0; bit < 64; ++bit) {
    values.insert(1ULL << bit);
    for (const uint32_t listed : test.values) values.insert({listed, listed ^ (1ULL << bit)});
  }
  return values;
}

/// What the tables ask of the filter, worked out with no program.
uint32_t action_by_tables(const Syscall& listed, const seccomp_data& call, const SyscallSettings& settings,
                          Circumstances circumstances) {
  const auto refusal = [&](int error) -> uint32_t {
    if ((circumstances & kNoListener) == 0) return SECCOMP_RET_USER_NOTIF;
    return error == 0 ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | error;
  };
  const Treatment treatment = treatment_of(listed, settings);
  if (treatment == Treatment::kAbsent) return SECCOMP_RET_ERRNO | ENOSYS;
  if (rule_naming(settings.deny, listed.name) != nullptr) return refusal(EPERM);
  if (treatment != Treatment::kAllow && treatment != Treatment::kSupervise) return refusal(listed.group->error);
  for (const SyscallCase& rule : syscall_cases()) {
    if (rule.call == listed.name && rule.applies(circumstances) && rule.first.passes(call.args[rule.first.index]) &&
        rule.second.passes(call.args[rule.second.index]) && refusal(rule.error) != SECCOMP_RET_ALLOW) {
      return refusal(rule.error);
    }
  }
  return treatment == Treatment::kAllow ? SECCOMP_RET_ALLOW : refusal(0);
}

/// Arguments at the edges of the cases of the call `name`, and between them.
std::vector<seccomp_data> samples_of(std::string_view name, seccomp_data call, std::mt19937& random) {
  std::vector<seccomp_data> samples = {call};
  const auto near_edge = [&](const ArgumentTest& test) {
    const uint64_t value = test.values.empty() ? 0 : test.values[random() % test.values.size()];
    return random() % 2 == 0 ? value : value ^ (1ULL << (random() % 34));
  };
  for (const SyscallCase& rule : syscall_cases()) {
    for (int count = 0; rule.call == name && count < 64; ++count) {
      call.args[rule.second.index] = near_edge(rule.second);
      call.args[rule.first.index] = near_edge(rule.first);
      samples.push_back(call);
    }
  }
  return samples;
}

constexpr uint64_t kStrayUpperBits = 0xdeadULL << 32;
constexpr const char* kNoSuchCall = "errno 38";

}  // namespace

TEST_CASE("the embedded filters equal freshly compiled ones") {
  CHECK(embedded_filters().size() == 2 * std::size(kEmbeddedCircumstances));
  for (const EmbeddedFilter& embedded : embedded_filters()) {
    const std::vector<sock_filter> fresh = compile_filter({}, embedded.variant);
    REQUIRE(fresh.size() == embedded.program.size());
    CHECK(std::memcmp(fresh.data(), embedded.program.data(), embedded.program.size_bytes()) == 0);
    // The kernel compiles the filter at every start, in a time that grows with its length.
    const Circumstances circumstances = embedded.variant.circumstances;
    CAPTURE(int{circumstances});
    CHECK(fresh.size() < ((circumstances & kNoNamespaces) != 0      ? 650
                          : (circumstances & kSignalsUnscoped) != 0 ? 500
                                                                    : 450));
  }
}

TEST_CASE("every listed system call has a number and one row") {
  std::set<std::string_view> numbered;
  for (const Architecture architecture : {Architecture::kX64, Architecture::kArm64}) {
    for (const Syscall& call : syscalls_of(architecture)) numbered.insert(call.name);
  }
  for (const SyscallGroup& group : syscall_groups()) {
    for (const std::string_view name : split(group.names, ' ')) {
      CAPTURE(name);
      CHECK(numbered.erase(name) == 1);
    }
  }
  const std::vector<Syscall>& native = syscalls_of(kNativeArchitecture);
  CHECK(native.at(SYS_openat).name == "openat");
  CHECK(native.at(SYS_landlock_restrict_self).name == "landlock_restrict_self");
  CHECK(native.at(452).name == "fchmodat2");
  CHECK(native.at(462).name == "mseal");
  CHECK(native.at(469).name == "file_setattr");
}

TEST_CASE("the filter treats every call number as the table says") {
  const FilterUnderTest filter({each_architecture(), 11});
  const std::vector<Syscall>& calls = syscalls_of(filter.host.architecture);
  for (int number = 0; number < 1024; ++number) {
    const Syscall call = number < std::ssize(calls) ? calls[number] : Syscall{};
    const seccomp_data data = filter.call(number);
    const FilterRun run = run_filter(filter.plan.program(), data);
    CAPTURE(number, call.name);
    if (call.name == "prctl" || std::ranges::count(syscall_cases(), call.name, &SyscallCase::call) > 0) continue;
    const std::string refused = cat("refused ", call.name);
    const std::string fates[] = {"allowed", "supervised", refused, refused, kNoSuchCall};
    CHECK(filter.fate(data) == fates[static_cast<int>(treatment_of(call, {}))]);
    CHECK_FALSE(run.read_arguments);  // Or the kernel could not cache the answer.
    CHECK(run.steps < 60);
  }
}

TEST_CASE("every filter does as the tables say, however the denied calls break up its ranges") {
  const Architecture architecture = each_architecture();
  const unsigned one_in = GENERATE(0U, 2U, 9U);
  std::mt19937 random(one_in);
  const std::vector<Syscall>& calls = syscalls_of(architecture);
  for (const Circumstances circumstances : kEmbeddedCircumstances) {
    SyscallSettings settings;
    for (const Syscall& call : calls) {
      if (one_in != 0 && random() % one_in == 0) settings.deny.push_back({"syscalls.deny", cat(call.name)});
    }
    const std::vector<sock_filter> program = compile_filter(settings, {architecture, circumstances});
    size_t wrong = 0;
    for (int number = 0; number < 512; ++number) {
      const Syscall listed = number < std::ssize(calls) ? calls[number] : Syscall{};
      for (const seccomp_data& call : samples_of(listed.name, {number, audit_architecture(architecture)}, random)) {
        if (run_filter(program, call).action == action_by_tables(listed, call, settings, circumstances)) continue;
        if (++wrong == 1) UNSCOPED_INFO(listed.name << ' ' << call.args[0] << ' ' << call.args[1]);
      }
    }
    CAPTURE(one_in, int{circumstances});
    CHECK(wrong == 0);
  }
}

TEST_CASE("a call notifies exactly when a case says to supervise or refuse it") {
  const Architecture architecture = each_architecture();
  const int abi = GENERATE(5, 6, 9);
  const bool reads = GENERATE(false, true);
  const FilterUnderTest filter({architecture, abi}, {}, {reads});
  const Circumstances circumstances =
      (reads ? kReadsNotified : 0) | (abi < 6 ? kSignalsUnscoped : 0) | (abi < 9 ? kUnixSocketsUncovered : 0);
  for (const SyscallCase& probe : syscall_cases()) {
    if (architecture == Architecture::kArm64 && probe.call == "open") continue;
    if ((probe.only_when & kUnsupervisedRoot) != 0) continue;
    std::vector<SyscallCase> rivals;
    std::ranges::copy_if(syscall_cases(), std::back_inserter(rivals), [&](const SyscallCase& rival) {
      return rival.call == probe.call && rival.applies(circumstances);
    });
    seccomp_data data = filter.call(probe.call);
    const std::set<uint64_t> seconds = edge_values(probe.second);
    for (const uint64_t first : edge_values(probe.first)) {
      for (const uint64_t second : probe.first.passes(first) ? seconds : std::set<uint64_t>{0}) {
        data.args[probe.second.index] = second;
        data.args[probe.first.index] = first;
        const auto match = std::ranges::find_if(rivals, [&](const SyscallCase& rival) {
          return rival.first.passes(data.args[rival.first.index]) && rival.second.passes(data.args[rival.second.index]);
        });
        const char* expected = match == rivals.end() ? "allowed" : (match->error == 0 ? "supervised" : "refused");
        const std::string fate = filter.fate(data);
        if (!fate.starts_with(expected)) FAIL(probe.call << ' ' << first << ' ' << second << " was " << fate);
      }
    }
    CHECK_FALSE((probe.error != 0 && (probe.label.empty() || probe.reason.empty())));
  }
}

TEST_CASE("with no listener nothing notifies, and what was refused fails with the same errno") {
  const HostFacts host{each_architecture(), GENERATE(2, 6, 9)};
  const SyscallSettings settings{{},
                                 syscall_rules("syscalls.deny", {"ptrace", "connect", "mseal", "landlock_add_rule"})};
  const FilterUnderTest supervised(host, settings);
  const FilterUnderTest alone({host.architecture, host.landlock_abi, false, true, GENERATE(false, true)}, settings);
  CHECK(std::ranges::none_of(alone.plan.program(), [](const sock_filter& step) {
    return step.code == (BPF_RET | BPF_K) && step.k == SECCOMP_RET_USER_NOTIF;
  }));
  const auto compare = [&](const seccomp_data& data) {
    if (run_filter(supervised.plan.program(), data).action != SECCOMP_RET_USER_NOTIF) return;
    const std::optional<RefusedCall> refused = supervised.plan.refusal(data);
    if (refused && alone.fate(data) != cat("errno ", refused->error)) FAIL(refused->name << ": " << alone.fate(data));
  };
  for (int number = 0; number < 1024; ++number) compare(alone.call(number));
  compare({1, AUDIT_ARCH_I386});
  compare(alone.call(kX32Bit | 1));
  for (const SyscallCase& probe : syscall_cases()) {
    if (probe.error == 0 || (probe.only_when & (kNoNamespaces | kNoListener | kUnsupervisedRoot)) != 0) continue;
    seccomp_data data = alone.call(probe.call);
    const std::set<uint64_t> seconds = edge_values(probe.second);
    for (const uint64_t first : edge_values(probe.first)) {
      for (const uint64_t second : probe.first.passes(first) ? seconds : std::set<uint64_t>{0}) {
        data.args[probe.second.index] = second;
        data.args[probe.first.index] = first;
        compare(data);
      }
    }
  }
}

TEST_CASE("with no listener the filter refuses what neither mounts nor Landlock hold") {
  const int abi = GENERATE(2, 5, 6, 8, 9);
  const bool is_root = GENERATE(false, true);
  const FilterUnderTest filter({each_architecture(), abi, false, true, is_root});
  const auto refused_if = [](bool refused, int error) { return refused ? cat("errno ", error) : "allowed"; };
  CHECK(filter.fate("socket", {AF_UNIX, SOCK_STREAM}) == refused_if(abi < 9, EACCES));
  CHECK(filter.fate("socketpair", {AF_UNIX, SOCK_DGRAM}) == refused_if(abi < 9, EACCES));
  CHECK(filter.fate("socketpair", {AF_UNIX, SOCK_STREAM}) == "allowed");
  CHECK(filter.fate("kill", {0, 15}) == refused_if(abi < 6, EPERM));
  CHECK(filter.fate("ioctl", {0, FIOASYNC}) == refused_if(abi < 6, EPERM));
  CHECK(filter.fate("fcntl", {0, F_SETFL, O_ASYNC}) == refused_if(abi < 6, EPERM));
  CHECK(filter.fate("prlimit64", {1}) == refused_if(true, EPERM));
  CHECK(filter.fate("prlimit64", {2}) == "allowed");
  CHECK(filter.fate("fchmod", {3, 04755}) == refused_if(is_root, EPERM));
  CHECK(filter.fate("openat", {0, 0, O_TMPFILE | O_WRONLY, 02755}) == refused_if(is_root, EPERM));
  CHECK(filter.fate("fchmodat2") == refused_if(is_root, ENOSYS));
  CHECK(filter.fate("openat2") == refused_if(is_root, ENOSYS));
  CHECK(filter.fate("openat", {0, 0, O_DIRECTORY, 04755}) == "allowed");
  for (const char* name : {"connect", "bind", "mkdirat", "fchmodat"}) CHECK(filter.fate(name) == "allowed");
}

TEST_CASE("only opens that can change a file notify unless reads are traced") {
  const FilterUnderTest filter({each_architecture(), 11});
  CHECK(filter.fate("openat", {0, 0, O_RDONLY | O_CLOEXEC}) == "allowed");
  for (const uint64_t flag : {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC}) {
    CHECK(filter.fate("openat", {0, 0, flag}) == "supervised");
  }
  CHECK(FilterUnderTest(filter.host, {}, {true}).fate("openat") == "supervised");
}

TEST_CASE("the calls that guarantees rest on never pass the filter") {
  const FilterUnderTest filter({each_architecture(), 11});
  for (const char* name : {"io_uring_setup", "clone3", "setxattrat", "removexattrat", "file_setattr"}) {
    CHECK(filter.fate(name) == kNoSuchCall);
  }
  for (const char* name : {"fchmod", "fchmodat2", "fchown", "utimensat", "fsetxattr", "openat2", "connect", "bind"}) {
    CHECK(filter.fate(name) == "supervised");
  }
  for (const char* name : {"mount", "setns", "chroot", "keyctl", "open_by_handle_at", "open_tree_attr"}) {
    CHECK(filter.fate(name) == cat("refused ", name));
  }
  CHECK(filter.fate("clone", {CLONE_NEWUSER}) == "refused clone(new namespace)");
  CHECK(filter.fate("clone", {CLONE_VM | CLONE_THREAD}) == "allowed");
  CHECK(filter.fate("seccomp", {1, SECCOMP_FILTER_FLAG_NEW_LISTENER}) == "refused seccomp(NEW_LISTENER)");
  CHECK(filter.fate("seccomp", {1, SECCOMP_FILTER_FLAG_TSYNC}) == "allowed");
  CHECK(filter.fate("sendto", {3, 0, 0, MSG_FASTOPEN}) == "refused sendto(MSG_FASTOPEN)");
  CHECK(filter.fate("ioctl", {3, BTRFS_IOC_SUBVOL_CREATE}) == "refused ioctl(btrfs subvolume)");
  CHECK(filter.fate("ioctl", {3, FS_IOC_SETFLAGS}) == "supervised");
  CHECK(filter.fate("ioctl", {3, 0xc028660f}) == "refused ioctl(EXT4_IOC_MOVE_EXT)");
  CHECK(filter.fate("ioctl", {3, FICLONE}) == "allowed");
  CHECK(filter.fate("fcntl", {3, F_SETLEASE, F_WRLCK}) == "refused fcntl(write lease)");
  CHECK(filter.fate("fcntl", {3, F_SETLEASE, F_RDLCK}) == "allowed");
  CHECK(filter.fate("fcntl", {3, 1040}) == "refused fcntl(F_SETDELEG)");
}

TEST_CASE("the upper half of an int argument changes nothing") {
  const FilterUnderTest filter({each_architecture(), 5});
  CHECK(filter.fate("ioctl", {0, kStrayUpperBits | TIOCSTI}) == "refused ioctl(TIOCSTI)");
  CHECK(filter.fate("socket", {kStrayUpperBits | AF_PACKET}) == "refused socket(AF_PACKET)");
  CHECK(filter.fate("socket", {kStrayUpperBits | AF_INET, SOCK_STREAM}) == "allowed");
  CHECK(filter.fate("kill", {kStrayUpperBits}) == "supervised");
}

TEST_CASE("the filter covers what an older Landlock does not") {
  const Architecture architecture = each_architecture();
  const CallArguments datagram = {AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC};
  CHECK(FilterUnderTest({architecture, 8}).fate("socketpair", datagram) == "refused socketpair(AF_UNIX, SOCK_DGRAM)");
  CHECK(FilterUnderTest({architecture, 9}).fate("socketpair", datagram) == "allowed");
  CHECK(FilterUnderTest({architecture, 5}).fate("kill", {0, 15}) == "supervised");
  CHECK(FilterUnderTest({architecture, 6}).fate("kill", {0, 15}) == "allowed");
}

TEST_CASE("foreign ABIs are refused by name") {
  const FilterUnderTest filter({Architecture::kX64, 11});
  CHECK(filter.fate({1, AUDIT_ARCH_I386}) == "refused 32-bit ABI");
  CHECK(filter.fate(filter.call(kX32Bit | 1)) == "refused x32 ABI");
  CHECK(filter.fate(filter.call(-1)) == kNoSuchCall);  // How a debugger skips a call.
  CHECK(FilterUnderTest({Architecture::kArm64, 11}).fate({1, AUDIT_ARCH_ARM}) == "refused 32-bit ABI");
}

TEST_CASE("a routine probe is refused quietly") {
  const FilterUnderTest filter({each_architecture(), 11});
  CHECK(filter.plan.refusal(filter.call("socket", {AF_NETLINK, SOCK_RAW, NETLINK_AUDIT})).value().quiet);
  CHECK_FALSE(filter.plan.refusal(filter.call("socket", {AF_NETLINK, SOCK_RAW, NETLINK_NETFILTER})).value().quiet);
}

TEST_CASE("the filter answers the sandbox probe") {
  const FilterUnderTest filter({each_architecture(), 11});
  CHECK(filter.fate("prctl", {kSandboxProbe}) == cat("errno ", kSandboxProbeErrno));
  CHECK(filter.fate("prctl", {1}) == "allowed");
}

TEST_CASE("a denied system call is refused with its rule whatever else applies") {
  const std::vector<std::string> names = {"ptrace", "connect", "openat", "mseal", "prctl", "bpf"};
  SyscallSettings settings{syscall_rules("syscalls.allow", {"bpf"}), syscall_rules("syscalls.deny", names)};
  settings.deny.push_back({"syscalls.deny", "vfork"});  // arm64 has none.
  const FilterUnderTest filter({each_architecture(), 11}, settings);
  for (const std::string& name : names) CHECK(filter.fate(name) == "refused " + name);
  const Verdict verdict = filter.plan.refusal(filter.call("ptrace")).value().verdict;
  CHECK(verdict.rule == R"(syscalls.deny = ["ptrace"])");
  CHECK(verdict.source == "policyc.toml:7");
}

TEST_CASE("allowing lifts only the calls that no guarantee rests on") {
  const FilterUnderTest plain({each_architecture(), 11});
  CHECK(plain.plan.refusal(plain.call("bpf")).value().verdict.remedy == R"(syscalls.allow = ["bpf"])");
  CHECK(plain.plan.refusal(plain.call("mount")).value().verdict.remedy.empty());
  const FilterUnderTest filter(plain.host, {syscall_rules("syscalls.allow", {"bpf", "mount", "connect", "clone3"})});
  CHECK(filter.fate("bpf") == "allowed");
  CHECK(filter.fate("mount") == "refused mount");
  CHECK(filter.fate("connect") == "supervised");
  CHECK(filter.fate("clone3") == kNoSuchCall);
}

TEST_CASE("a system call rule that cannot work says why") {
  CHECK_FALSE(syscall_rule_problem("ptrace", false));
  CHECK_FALSE(syscall_rule_problem("perf_event_open", true));
  CHECK_THAT(syscall_rule_problem("ptrcae", false).value(), has(R"(did you mean "ptrace"?)"));
  CHECK(syscall_rule_problem("qqqqqqqq", true).value() == R"(unknown system call "qqqqqqqq")");
  CHECK_THAT(syscall_rule_problem("execve", false).value(), has("cannot be denied"));
  CHECK_THAT(syscall_rule_problem("io_uring_setup", true).value(), has("cannot be allowed"));
  CHECK_THAT(syscall_rule_problem("unshare", true).value(), has("cannot be lifted"));
}

TEST_CASE("asking for signals from a file is supervised only where Landlock cannot confine them") {
  const int abi = GENERATE(5, 6);
  const FilterUnderTest filter({each_architecture(), abi});
  const std::string expected = abi == 5 ? "supervised" : "allowed";
  CHECK(filter.fate("ioctl", {0, FIOASYNC}) == expected);
  CHECK(filter.fate("fcntl", {0, F_SETSIG, 9}) == expected);
  CHECK(filter.fate("fcntl", {0, F_SETFL, O_ASYNC | O_NONBLOCK}) == expected);
  CHECK(filter.fate("fcntl", {0, F_SETFL, O_NONBLOCK}) == "allowed");
}

TEST_CASE("the limits of another process are supervised wherever the new value lies") {
  const FilterUnderTest filter({each_architecture(), 11});
  CHECK(filter.fate("prlimit64", {1, 7, kStrayUpperBits}) == "supervised");
  CHECK(filter.fate("prlimit64", {0, 7, 4096}) == "allowed");
}

}  // namespace policyc::test
