#include "runtime/engines/job_proxy.h"

namespace policyc {

JobProxy::JobProxy(const Job& job, Report& report) : job_(job), report_(report) {
  if (!job.policy.network.http().empty()) interception_.emplace(job.policy);
}

void JobProxy::start(ProxySockets sockets, const Doors* doors) {
  if (job_.follows_approvals) live_.emplace(job_.policy.places, job_.policy.settings.network);
  proxy_.emplace(
      job_.policy.network, std::move(sockets), [this](const Denial& denial) { report_.add(denial); }, doors,
      interception_ ? &interception_->authority() : nullptr, interception_ ? &interception_->secrets() : nullptr,
      live_ ? &*live_ : nullptr, &job_.policy);
}

}  // namespace policyc
