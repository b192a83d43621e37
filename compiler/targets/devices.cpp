#include "compiler/targets/devices.h"

#include <set>

namespace policyc {

bool is_device_grant(const PathRule& rule) { return rule.rule->key == "filesystem.devices"; }

std::vector<std::string> lower_devices(const FilePolicy& policy) {
  std::set<std::string> nodes;
  for (const PathRule& rule : policy.rules()) {
    if (is_device_grant(rule) && policy.write(rule.pattern.base()).allowed()) nodes.insert(rule.pattern.base());
  }
  return {nodes.begin(), nodes.end()};
}

}  // namespace policyc
