// Parses the part of Starlark that rule files use, and refuses the rest.
#pragma once

#include "compiler/sources/starlark/lexer.h"

namespace policyc::starlark {

inline constexpr int kMaxNesting = 64;  ///< Of brackets and blocks.
inline constexpr int kMaxDepth = 200;   ///< Of the tree, of calls and of values.

struct Syntax {
  /// Each comment lists the children.
  enum class Kind : uint8_t {
    kName,
    kInteger,
    kString,
    kOmitted,        ///< A bound of a slice, or the value of a bare `return`.
    kFormatString,   ///< Strings and names.
    kList,           ///< Items.
    kTuple,          ///< Items.
    kDict,           ///< Tuples of a key and a value.
    kComprehension,  ///< A list or dict with one item, then clauses: kFor and kIf, without blocks.
    kUnary,          ///< The operand of `text`.
    kBinary,         ///< The operands of `text`.
    kConditional,    ///< Value, condition, other value.
    kIndex,          ///< Subject, index.
    kSlice,          ///< Subject, start, end.
    kCall,           ///< Name, arguments.
    kMethodCall,     ///< Subject, arguments. `text` is the method.
    kKeyword,        ///< The value of the argument `text`, or the default of that parameter.
    kBlock,          ///< Statements.
    kAssign,         ///< Target, value. `text` is "=", "+=" or "-=".
    kIf,             ///< Condition and block for each branch, then perhaps one more block.
    kFor,            ///< Target, sequence, block.
    kDef,            ///< Block, parameters. `text` is the name.
    kReturn,         ///< Value.
    kBreak,
    kContinue,
  };

  Kind kind;
  uint8_t scopes_out = 0;  ///< For a name: how many scopes lie between here and its definition.
  Place place;
  std::string_view text;
  Syntax* first = nullptr;  ///< The first child.
  Syntax* next = nullptr;   ///< The next sibling.
};

/// The whole script as a block, which points into `text` and `arena`. Throws ScriptError.
Syntax& parse_script(std::string_view text, Arena& arena);

}  // namespace policyc::starlark
