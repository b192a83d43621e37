// The program has two parts. A short head sorts call numbers into ranges, and answers for those that are not listed:
// that makes the filter an allowlist. The rest is libseccomp's tree of the listed calls that are not simply allowed.
// Naming only those keeps the program short, and so quick to load. Neither part reads an argument of a call that is
// always allowed, so the kernel caches that answer and never runs the filter for it.
#include "compiler/targets/seccomp_compile.h"

#include <linux/audit.h>
#include <seccomp.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <memory>

#include "base/files.h"
#include "base/unique_fd.h"
#include "compiler/targets/seccomp.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

namespace policyc {
namespace {

using Comparisons = std::vector<scmp_arg_cmp>;

constexpr uint32_t kAbsentAction = SECCOMP_RET_ERRNO | ENOSYS;

void check_libseccomp(int result) {
  if (result < 0) fail_to("compile the system call filter", -result);
}

/// The action for a call that is to fail with `error`, or to be judged by the supervisor if that is 0.
uint32_t verdict_action(int error, Circumstances circumstances) {
  if ((circumstances & kNoListener) == 0) return SECCOMP_RET_USER_NOTIF;
  return error == 0 ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | error;
}

uint32_t action_for(const Syscall& call, const SyscallSettings& settings, Circumstances circumstances) {
  const Treatment treatment = treatment_of(call, settings);
  if (treatment == Treatment::kAllow) return SECCOMP_RET_ALLOW;
  if (treatment == Treatment::kAbsent) return kAbsentAction;
  if (treatment == Treatment::kSupervise) return verdict_action(0, circumstances);
  return verdict_action(rule_naming(settings.deny, call.name) != nullptr ? EPERM : call.group->error, circumstances);
}

/// The head reads no arguments, so a call that it answers for is absent if some of them would be refused.
uint32_t head_action_for(const Syscall& call, const SyscallSettings& settings, Circumstances circumstances) {
  const uint32_t action = action_for(call, settings, circumstances);
  const bool has_case = std::ranges::any_of(syscall_cases(), [&](const SyscallCase& exception) {
    return exception.call == call.name && exception.applies(circumstances);
  });
  return action == SECCOMP_RET_ALLOW && has_case ? kAbsentAction : action;
}

/// Comparisons of which one holds exactly when `test` passes.
Comparisons alternatives(const ArgumentTest& test) {
  Comparisons result;
  if (test.kind == ArgumentTest::Kind::kAnyBit) {
    for (uint32_t bit = 1; bit != 0; bit <<= 1) {
      if ((test.mask & bit) != 0) result.push_back({test.index, SCMP_CMP_MASKED_EQ, bit, bit});
    }
  } else if (test.kind == ArgumentTest::Kind::kOneOf) {
    for (const uint32_t value : test.values) {
      result.push_back(test.mask == UINT32_MAX ? scmp_arg_cmp{test.index, SCMP_CMP_EQ, value, 0}
                                               : scmp_arg_cmp{test.index, SCMP_CMP_MASKED_EQ, test.mask, value});
    }
  } else if (test.kind == ArgumentTest::Kind::kNoneOf) {
    const uint32_t highest = std::ranges::max(test.values);
    for (uint32_t value = 0; value < highest; ++value) {
      if (test.passes(value)) result.push_back({test.index, SCMP_CMP_EQ, value, 0});
    }
    result.push_back({test.index, SCMP_CMP_GT, highest, 0});
  }
  return result;
}

/// A libseccomp filter that allows whatever it is not told about.
class ExceptionTree {
 public:
  explicit ExceptionTree(Architecture architecture) : context_(nullptr, seccomp_release) {
    // Otherwise libseccomp asks the running kernel what it supports, and that may not be the one that enforces.
    check_libseccomp(seccomp_api_set(5));
    context_.reset(seccomp_init(SCMP_ACT_ALLOW));
    if (!context_) check_libseccomp(-ENOMEM);
    if (audit_architecture(architecture) != seccomp_arch_native()) {
      check_libseccomp(seccomp_arch_add(context_.get(), audit_architecture(architecture)));
      check_libseccomp(seccomp_arch_remove(context_.get(), SCMP_ARCH_NATIVE));
    }
    check_libseccomp(seccomp_attr_set(context_.get(), SCMP_FLTATR_ACT_BADARCH, kAbsentAction));
    check_libseccomp(seccomp_attr_set(context_.get(), SCMP_FLTATR_CTL_OPTIMIZE, 2));  // A binary tree.
  }

  void add(uint32_t action, std::string_view call, const Comparisons& all_of = {}) {
    const int number = seccomp_syscall_resolve_name(std::string(call).c_str());
#ifdef __SANITIZE_ADDRESS__
    const __lsan::ScopedDisabler known_leak;  // libseccomp 2.5 never frees some of the nodes that it makes here.
#endif
    check_libseccomp(seccomp_rule_add_array(context_.get(), action, number, all_of.size(), all_of.data()));
  }

  void add(uint32_t action, const SyscallCase& exception) {
    const Comparisons seconds = alternatives(exception.second);
    if (exception.first.kind == ArgumentTest::Kind::kAlways) add(action, exception.call);
    for (const scmp_arg_cmp& first : alternatives(exception.first)) {
      if (seconds.empty()) add(action, exception.call, {first});
      for (const scmp_arg_cmp& second : seconds) add(action, exception.call, {first, second});
    }
  }

  std::vector<sock_filter> program() const {
    const UniqueFd file(must(memfd_create("filter", MFD_CLOEXEC), "make room for the system call filter"));
    check_libseccomp(seccomp_export_bpf(context_.get(), file.get()));
    must(lseek(file.get(), 0, SEEK_SET), "rewind the system call filter");
    const Result<std::string> bytes = read_all(file.get(), BPF_MAXINSNS * sizeof(sock_filter));
    if (!bytes) fail_to("read the system call filter", bytes.error());
    std::vector<sock_filter> result(bytes->size() / sizeof(sock_filter));
    std::memcpy(result.data(), bytes->data(), result.size() * sizeof(sock_filter));
    return result;
  }

 private:
  std::unique_ptr<void, void (*)(scmp_filter_ctx)> context_;
};

/// libseccomp compares all 64 bits of an argument, while the kernel drops the upper half of an int. Left so, a stray
/// upper bit would get a call past a comparison.
void ignore_upper_halves(std::vector<sock_filter>& program) {
  for (sock_filter& step : program) {
    const bool loads_argument = step.code == (BPF_LD | BPF_W | BPF_ABS) && step.k >= offsetof(seccomp_data, args);
    if (loads_argument && step.k % sizeof(uint64_t) != 0) step = BPF_STMT(BPF_LD | BPF_IMM, 0);
  }
}

std::vector<sock_filter> compile_tree(const SyscallSettings& settings, FilterVariant variant) {
  ExceptionTree tree(variant.architecture);
  for (const Syscall& call : syscalls_of(variant.architecture)) {
    if (call.group == nullptr || call.numbered_here) continue;
    if (const uint32_t action = action_for(call, settings, variant.circumstances); action != SECCOMP_RET_ALLOW) {
      tree.add(action, call.name);
      continue;
    }
    for (const SyscallCase& exception : syscall_cases()) {
      if (exception.call != call.name || !exception.applies(variant.circumstances)) continue;
      const uint32_t action = verdict_action(exception.error, variant.circumstances);
      if (action != SECCOMP_RET_ALLOW) tree.add(action, exception);
    }
  }
  if (rule_naming(settings.deny, "prctl") == nullptr) {
    tree.add(SCMP_ACT_ERRNO(kSandboxProbeErrno), "prctl", {{0, SCMP_CMP_EQ, kSandboxProbe, 0}});
  }
  std::vector<sock_filter> program = tree.program();
  ignore_upper_halves(program);
  return program;
}

/// Call numbers that end at `last` and start after the range before.
struct NumberRange {
  uint32_t last;
  std::optional<uint32_t> action;  ///< Nothing if the tree decides.
};

std::vector<NumberRange> number_ranges(const SyscallSettings& settings, FilterVariant variant) {
  const auto [architecture, circumstances] = variant;
  std::vector<NumberRange> ranges;
  const auto extend = [&ranges](uint32_t last, std::optional<uint32_t> action) {
    if (!ranges.empty() && ranges.back().action == action) ranges.pop_back();
    ranges.push_back({last, action});
  };
  uint32_t number = 0;
  for (const Syscall& call : syscalls_of(architecture)) {
    const bool in_tree = call.group != nullptr && !call.numbered_here;
    extend(number++, in_tree ? std::nullopt : std::optional(head_action_for(call, settings, circumstances)));
  }
  if (architecture == Architecture::kX64) {
    extend(kX32Bit - 1, kAbsentAction);
    extend(2 * kX32Bit - 1, verdict_action(ENOSYS, circumstances));
  }
  extend(UINT32_MAX, kAbsentAction);
  return ranges;
}

std::vector<sock_filter> compile_head(const SyscallSettings& settings, FilterVariant variant) {
  std::vector<sock_filter> head = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, arch)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, audit_architecture(variant.architecture), 1, 0),
      BPF_STMT(BPF_RET | BPF_K, verdict_action(ENOSYS, variant.circumstances)),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
  };
  const std::vector<NumberRange> ranges = number_ranges(settings, variant);
  auto steps_left = static_cast<uint32_t>(2 * ranges.size());
  for (const NumberRange& range : ranges) {
    steps_left -= 2;
    head.push_back(BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, range.last, 1, 0));
    head.push_back(range.action ? sock_filter BPF_STMT(BPF_RET | BPF_K, *range.action)
                                : sock_filter BPF_STMT(BPF_JMP | BPF_JA, steps_left));
  }
  return head;
}

}  // namespace

uint32_t audit_architecture(Architecture architecture) {
  return architecture == Architecture::kX64 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_AARCH64;
}

const Rule* rule_naming(const Rules& rules, std::string_view call) {
  const auto found = std::ranges::find(rules, call, &Rule::text);
  return found == rules.end() ? nullptr : &*found;
}

Treatment treatment_of(const Syscall& call, const SyscallSettings& settings) {
  // Denying an absent call changes nothing: programs fall back only on ENOSYS.
  if (call.group == nullptr || call.group->treatment == Treatment::kAbsent) return Treatment::kAbsent;
  if (rule_naming(settings.deny, call.name) != nullptr) return Treatment::kRefuse;
  const bool lifted = call.group->treatment == Treatment::kOptIn && rule_naming(settings.allow, call.name) != nullptr;
  return lifted ? Treatment::kAllow : call.group->treatment;
}

std::vector<sock_filter> compile_filter(const SyscallSettings& settings, FilterVariant variant) {
  std::vector<sock_filter> program = compile_head(settings, variant);
  std::ranges::copy(compile_tree(settings, variant), std::back_inserter(program));
  return program;
}

}  // namespace policyc
