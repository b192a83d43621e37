// A command as far as it can be known before it runs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace policyc {

struct Word {
  enum class Kind : uint8_t {
    kLiteral,  ///< `text` is exactly one argument.
    kPattern,  ///< A glob or a leading `~`, as written: it stands for the paths that it matches.
    kUnknown,  ///< Only running it tells. `text` has its expansions as written.
  };

  std::string text;  ///< With its quotes removed.
  Kind kind = Kind::kLiteral;
  size_t known_bytes = 0;  ///< For a word that is not literal, how much at the start of `text` is certain.
  bool may_split = false;  ///< It can become no argument, or several.
};

struct Command {
  std::vector<Word> words;             ///< Never empty.
  std::vector<std::string> variables;  ///< The names assigned in front of it.
};

}  // namespace policyc
