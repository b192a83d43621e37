// Checks before a script runs that each name in it is defined, as Starlark does.
#pragma once

#include <functional>

#include "compiler/sources/starlark/parser.h"

namespace policyc::starlark {

/// Sets `Syntax::scopes_out` on each name. Throws ScriptError for one that nothing defines.
void resolve_names(Syntax& script, const std::function<bool(std::string_view)>& is_predefined);

}  // namespace policyc::starlark
