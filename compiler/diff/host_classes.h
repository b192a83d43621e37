// Finitely many hosts and ports that stand for all, since host rules only cut names at labels and addresses at ranges.
#pragma once

#include <vector>

#include "compiler/diff/comparison.h"

namespace policyc::diff {

using HostRules = std::vector<const HostRule*>;

/// The allow and deny rules of both policies.
HostRules reach_rules(const Comparison& comparison);

/// An address of each class that `rules` and the guarded and private ranges tell apart.
std::vector<Address> address_classes(const HostRules& rules);
/// The same for names and addresses together.
std::vector<Host> host_classes(const HostRules& rules);

/// Those of `rules` that bear on `host`, for which `localhost` is also its addresses.
HostRules rules_about(const Host& host, const HostRules& rules, Work& work);
/// The ports that `rules` name, and one that they do not.
std::vector<uint16_t> port_classes(const HostRules& rules);

}  // namespace policyc::diff
