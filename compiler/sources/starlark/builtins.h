// The functions and methods of Starlark that rule files can call. None has an effect outside the script.
#pragma once

#include "compiler/sources/starlark/value.h"

namespace policyc::starlark {

/// Whether `name` is a method of `type`, or with Type::kNone a function.
bool is_builtin(Type type, std::string_view name);
/// Calls a method of `self`, or with None a function.
Value call_builtin(Machine& machine, const Value& self, std::string_view name, std::span<const Argument> arguments);

}  // namespace policyc::starlark
