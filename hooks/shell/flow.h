// Parses a script's outline with tree-sitter-bash, and tells in which order, scope and shell its pieces run.
#pragma once

#include <memory>

#include "hooks/shell/inquiry.h"
#include "hooks/shell/syntax.h"

struct TSParser;

namespace policyc {

struct FlowStep {
  enum class Kind : uint8_t {
    kPiece,
    kGroup,  // This and the next four open a scope, which kEnd closes.
    kList,
    kBranches,
    kLoop,
    kFunction,
    kEnd,
    kAnd,
    kOr,
    kAlternative,  ///< Another branch of the `if` or `case` starts.
  };

  Kind kind;
  bool in_subshell = false;
  size_t piece = 0;
};

class FlowParser {
 public:
  /// Has every piece once, in order. If the tree does not explain each of them, the script is opaque and the steps are
  /// only the pieces.
  std::vector<FlowStep> parse(const Script& script, Inquiry& inquiry);

 private:
  struct Deleter {
    void operator()(TSParser* parser) const;
  };

  std::unique_ptr<TSParser, Deleter> parser_;  ///< Made when first needed: a lone command has no structure to parse.
};

}  // namespace policyc
