// Separates a wrapper's own arguments from the rest, as getopt would with the options in the wrapper's row.
#pragma once

#include <optional>
#include <span>

#include "compiler/policy/command.h"
#include "hooks/shell/wrapper_table.h"

namespace policyc {

struct WrapperOption {
  std::string name;  ///< `-x` or `--name`, in full if the row lists it.
  std::optional<Word> value;
};

struct WrapperArguments {
  std::vector<WrapperOption> options;
  std::vector<std::string> variables;
  std::vector<Word> rest;
  bool uncertain = false;  ///< One of the wrapper's own arguments may split, and so move the start of `rest`.

  bool has(std::string_view list) const;
};

/// Stops after an option of `row.split`, whose value must be read next.
WrapperArguments read_wrapper_arguments(const Wrapper& row, std::span<const Word> arguments);

/// The start of `word` that does not depend on running anything.
std::string_view certain_text(const Word& word);

/// `word` without its first `bytes` bytes, which are certain.
Word word_after(const Word& word, size_t bytes);

}  // namespace policyc
