// Runs a Starlark script within fixed limits. The script can affect nothing but the functions that it is given.
#pragma once

#include <functional>

#include "compiler/sources/starlark/value.h"

namespace policyc::starlark {

struct HostFunction {
  Signature signature;
  /// Gets one value for each parameter, None only where there was no argument. The machine's place is that of the call.
  std::function<void(std::span<const Value>)> run;
};

/// Values point into `text` and `machine`. Throws ScriptError.
void run_script(std::string_view text, Machine& machine, std::span<const HostFunction> functions);

}  // namespace policyc::starlark
