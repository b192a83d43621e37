// Turns a policy's settings into those of one phase of `policyc task`.
#pragma once

#include "compiler/policy/settings.h"

namespace policyc {

/// Adds the set-up's hosts and lets its secrets pass. Every deny still wins.
void enter_setup_phase(Settings& settings);

/// Withholds the set-up's secrets, whatever else would pass them on: `allow`, `set` or a credential.
void enter_command_phase(Settings& settings);

}  // namespace policyc
