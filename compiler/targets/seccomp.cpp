#include "compiler/targets/seccomp.h"

#include <algorithm>
#include <cerrno>

#include "base/text.h"
#include "compiler/targets/seccomp_compile.h"

namespace policyc {
namespace {

Circumstances circumstances_of(const HostFacts& host, const SeccompOptions& options) {
  Circumstances result = 0;
  if (host.lacks_listener) result |= kNoListener | (host.is_root ? kUnsupervisedRoot : 0);
  if (options.notify_reads && !host.lacks_listener) result |= kReadsNotified;
  if (!host.landlock_scopes_signals()) result |= kSignalsUnscoped;
  if (!host.landlock_covers_unix_sockets()) result |= kUnixSocketsUncovered;
  if (host.lacks_namespaces) result |= kNoNamespaces;
  return result;
}

std::vector<sock_filter> filter_for(const SyscallSettings& settings, FilterVariant variant) {
  if (settings.allow.empty() && settings.deny.empty()) {
    for (const EmbeddedFilter& filter : embedded_filters()) {
      if (filter.variant == variant) return {filter.program.begin(), filter.program.end()};
    }
  }
  return compile_filter(settings, variant);
}

RefusedCall built_in_refusal(std::string name, int error, std::string_view reason, bool quiet = false) {
  return {std::move(name), error, {Decision::kDeny, cat(reason), cat(kBuiltIn), ""}, quiet};
}

}  // namespace

std::optional<RefusedCall> SeccompPlan::refusal(const seccomp_data& call) const {
  constexpr std::string_view kNativeOnly = "only the machine's 64-bit system calls are available";
  const auto number = static_cast<uint32_t>(call.nr);
  if (call.arch != audit_architecture(architecture_)) return built_in_refusal("32-bit ABI", ENOSYS, kNativeOnly);
  if ((number & kX32Bit) != 0) return built_in_refusal("x32 ABI", ENOSYS, kNativeOnly);

  const std::vector<Syscall>& calls = syscalls_of(architecture_);
  const Syscall listed = number < calls.size() ? calls[number] : Syscall{};
  const Treatment treatment = treatment_of(listed, settings_);
  if (treatment == Treatment::kSupervise) return std::nullopt;
  if (treatment == Treatment::kAbsent) return built_in_refusal(cat("number ", number), ENOSYS, "not available", true);
  if (const Rule* rule = rule_naming(settings_.deny, listed.name)) {
    return RefusedCall{cat(listed.name), EPERM, {Decision::kDeny, rule->str(), rule->origin.str(), ""}};
  }
  if (treatment != Treatment::kAllow) {
    RefusedCall refused =
        built_in_refusal(cat(listed.name), listed.group->error, listed.group->reason, listed.group->quiet);
    if (treatment == Treatment::kOptIn) refused.verdict.remedy = policy_line("syscalls.allow", listed.name);
    return refused;
  }
  const auto found = std::ranges::find_if(syscall_cases(), [&](const SyscallCase& exception) {
    return exception.call == listed.name && exception.applies(circumstances_) &&
           exception.first.passes(call.args[exception.first.index]) &&
           exception.second.passes(call.args[exception.second.index]);
  });
  if (found == syscall_cases().end() || found->error == 0) return std::nullopt;
  return built_in_refusal(cat(listed.name, '(', found->label, ')'), found->error, found->reason, found->quiet);
}

SeccompPlan lower_seccomp(const SyscallSettings& settings, const HostFacts& host, const SeccompOptions& options) {
  SeccompPlan plan;
  plan.settings_ = settings;
  plan.architecture_ = host.architecture;
  plan.circumstances_ = circumstances_of(host, options);
  plan.program_ = filter_for(settings, {plan.architecture_, plan.circumstances_});
  return plan;
}

}  // namespace policyc
