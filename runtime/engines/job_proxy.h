// The proxy as every engine runs it: with the job's approvals, request rules and credentials, and its report.
#pragma once

#include <optional>

#include "runtime/engines/interception.h"
#include "runtime/engines/job.h"
#include "runtime/proxy/live_policy.h"
#include "runtime/proxy/proxy.h"
#include "runtime/report/report.h"

namespace policyc {

class JobProxy {
 public:
  /// Reads the credentials, if there are any. Starts no thread.
  JobProxy(const Job& job, Report& report);

  /// Null unless the policy has request rules or credentials.
  Interception* interception() { return interception_ ? &*interception_ : nullptr; }

  /// Most commands never use the network, so an engine calls this when the proxy is first needed.
  void start(ProxySockets sockets, const Doors* doors);
  /// Null until then.
  Proxy* running() { return proxy_ ? &*proxy_ : nullptr; }
  void stop() { proxy_.reset(); }

 private:
  const Job& job_;
  Report& report_;
  std::optional<LivePolicy> live_;
  std::optional<Interception> interception_;
  std::optional<Proxy> proxy_;
};

}  // namespace policyc
