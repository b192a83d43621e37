// `policyc lsp`: the language server, on standard input and output.
#pragma once

namespace policyc {

/// Returns 0 if the editor asked it to shut down, and 1 if it ended in any other way.
int lsp_command();

}  // namespace policyc
