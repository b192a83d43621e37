// The program is a binary search for the call's number, and then that call's cases in order. The kernel takes about
// half a microsecond an instruction to load it, so neighbouring numbers with one fate share a range, and only the low
// half of an argument is read. No argument of a call that is always allowed is read, so the kernel caches that answer
// and never runs the filter for it.
#include "compiler/targets/seccomp_compile.h"

#include <linux/audit.h>

#include <algorithm>
#include <cstddef>
#include <optional>
#include <ranges>

#include "compiler/targets/bpf_writer.h"
#include "compiler/targets/seccomp.h"

namespace policyc {
namespace {

constexpr uint32_t kAbsentAction = SECCOMP_RET_ERRNO | ENOSYS;
constexpr uint16_t kLoadWord = BPF_LD | BPF_W | BPF_ABS;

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

/// Call numbers that have one fate.
struct NumberRange {
  uint32_t first;
  uint32_t last;
  uint32_t action;                          ///< If no case matches.
  std::vector<const SyscallCase*> cases{};  ///< A range that has any is a single call.

  bool shares_fate_with(const NumberRange& other) const { return action == other.action && cases == other.cases; }
};

const SyscallCase& sandbox_probe() {
  static const SyscallCase probe{"prctl", {ArgumentTest::Kind::kOneOf, 0, UINT32_MAX, {kSandboxProbe}}};
  return probe;
}

uint32_t action_for(const SyscallCase& exception, Circumstances circumstances) {
  if (&exception == &sandbox_probe()) return SECCOMP_RET_ERRNO | kSandboxProbeErrno;
  return verdict_action(exception.error, circumstances);
}

std::vector<const SyscallCase*> cases_of(std::string_view call, Circumstances circumstances) {
  std::vector<const SyscallCase*> cases;
  if (call == sandbox_probe().call) cases.push_back(&sandbox_probe());
  for (const SyscallCase& exception : syscall_cases()) {
    if (exception.call != call || !exception.applies(circumstances) ||
        action_for(exception, circumstances) == SECCOMP_RET_ALLOW) {
      continue;
    }
    cases.push_back(&exception);
    constexpr auto kAlways = ArgumentTest::Kind::kAlways;
    if (exception.first.kind == kAlways && exception.second.kind == kAlways) break;  // Nothing gets past it.
  }
  return cases;
}

/// Covers every number, which makes the filter an allowlist.
std::vector<NumberRange> number_ranges(const SyscallSettings& settings, FilterVariant variant) {
  const auto [architecture, circumstances] = variant;
  std::vector<NumberRange> ranges;
  const auto extend = [&ranges](uint32_t last, uint32_t action, std::vector<const SyscallCase*> cases = {}) {
    NumberRange next{ranges.empty() ? 0 : ranges.back().last + 1, last, action, std::move(cases)};
    if (ranges.empty() || !ranges.back().shares_fate_with(next)) ranges.push_back(std::move(next));
    ranges.back().last = last;
  };
  uint32_t number = 0;
  for (const Syscall& call : syscalls_of(architecture)) {
    const uint32_t action = action_for(call, settings, circumstances);
    if (action == SECCOMP_RET_ALLOW) {
      extend(number++, action, cases_of(call.name, circumstances));
    } else {
      extend(number++, action);
    }
  }
  if (architecture == Architecture::kX64) {
    extend(kX32Bit - 1, kAbsentAction);
    extend(2 * kX32Bit - 1, verdict_action(ENOSYS, circumstances));
  }
  extend(UINT32_MAX, kAbsentAction);
  return ranges;
}

class FilterWriter {
 public:
  explicit FilterWriter(FilterVariant variant) : variant_(variant) {}

  std::vector<sock_filter> write(std::span<const NumberRange> ranges) {
    const Label foreign = code_.result(verdict_action(ENOSYS, variant_.circumstances));
    const Label native = code_.step(kLoadWord, offsetof(seccomp_data, nr), search(ranges));
    code_.step(kLoadWord, offsetof(seccomp_data, arch),
               code_.branch(BPF_JEQ, audit_architecture(variant_.architecture), native, foreign));
    return code_.program();
  }

 private:
  using Label = BpfWriter::Label;

  /// The bits of an argument that are in the accumulator.
  struct Operand {
    uint8_t index;
    uint32_t mask;
    bool operator==(const Operand&) const = default;
  };

  /// Code that expects `operand`, if there is one, to have been loaded.
  struct Block {
    Label label;
    std::optional<Operand> operand = std::nullopt;
  };

  /// Where to jump to run `block` while the accumulator has `held`.
  Label enter(const Block& block, std::optional<Operand> held) {
    if (!block.operand || block.operand == held) return block.label;
    const auto [index, mask] = *block.operand;
    const Label masked = mask == UINT32_MAX ? block.label : code_.step(BPF_ALU | BPF_AND | BPF_K, mask, block.label);
    if (held == Operand{index, UINT32_MAX}) return masked;
    // Both architectures are little-endian. The kernel drops the upper half of an int, so that must not count.
    return code_.step(kLoadWord, offsetof(seccomp_data, args) + index * sizeof(uint64_t), masked);
  }

  Block test(const ArgumentTest& test, const Block& passed, const Block& failed) {
    if (test.kind == ArgumentTest::Kind::kAlways) return passed;
    const bool any_bit = test.kind == ArgumentTest::Kind::kAnyBit;
    const Operand operand{test.index, any_bit ? UINT32_MAX : test.mask};
    Label on_match = enter(passed, operand);
    Label otherwise = enter(failed, operand);
    if (any_bit) return {code_.branch(BPF_JSET, test.mask, on_match, otherwise), operand};
    if (test.kind == ArgumentTest::Kind::kNoneOf) std::swap(on_match, otherwise);
    for (const uint32_t value : test.values) otherwise = code_.branch(BPF_JEQ, value, on_match, otherwise);
    return {otherwise, operand};
  }

  Label decide(const NumberRange& range) {
    Block rest{code_.result(range.action)};
    for (const SyscallCase* exception : std::views::reverse(range.cases)) {
      const Block matched{code_.result(action_for(*exception, variant_.circumstances))};
      rest = test(exception->first, test(exception->second, matched, rest), rest);
    }
    return enter(rest, std::nullopt);
  }

  /// A few single numbers amid one other fate take a comparison each, where a search would take two.
  std::optional<Label> pick_out(std::span<const NumberRange> ranges) {
    constexpr std::ptrdiff_t kMostPicked = 4;
    const auto is_wide = [](const NumberRange& range) { return range.first != range.last; };
    const auto wide = std::ranges::find_if(ranges, is_wide);
    const NumberRange& usual = wide == ranges.end() ? ranges.front() : *wide;
    auto unusual = std::views::filter(ranges, [&](const NumberRange& range) { return !range.shares_fate_with(usual); });
    if (std::ranges::distance(unusual) > kMostPicked || std::ranges::any_of(unusual, is_wide)) return std::nullopt;
    Label rest = decide(usual);
    for (const NumberRange& range : unusual) rest = code_.branch(BPF_JEQ, range.first, decide(range), rest);
    return rest;
  }

  Label search(std::span<const NumberRange> ranges) {
    if (const std::optional<Label> picked = pick_out(ranges)) return *picked;
    const size_t half = ranges.size() / 2;
    const Label above = search(ranges.subspan(half));
    return code_.branch(BPF_JGT, ranges[half - 1].last, above, search(ranges.first(half)));
  }

  FilterVariant variant_;
  BpfWriter code_;
};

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
  return FilterWriter(variant).write(number_ranges(settings, variant));
}

}  // namespace policyc
