// The values of a set-up's secrets, and the places where they may linger: its output, its files and other variables.
// This catches what tools do by habit. It cannot stop a script that sets out to hide a value.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/policy.h"

namespace policyc {

/// Throws, naming them, if some secrets are not set or cannot reach the set-up.
void require_setup_secrets(const Settings& settings, const Environment& environment);

class TaskSecrets {
 public:
  /// A shorter value turns up by chance, so only the log is searched for it.
  static constexpr size_t kShortestSought = 8;

  TaskSecrets(const Rules& names, const Environment& environment);

  /// Takes from the front of `pending` what no further output could make part of a secret, and returns it masked.
  std::string mask(std::string& pending, bool is_end) const;

  /// `environment` without the secrets, and without the variables that hold a copy, which it names.
  Environment removed_from(Environment environment) const;

  /// Searches the writable files that changed at or after `since`. One that holds a secret is removed if it is in the
  /// private folders. Names all that it finds, and returns whether none is left.
  bool clear_files(const Policy& policy, int64_t since) const;

 private:
  struct Spelling {
    std::string name;
    std::string text;
    bool is_sought;
  };

  const Spelling* found_in(std::string_view text) const;

  std::vector<std::string> names_;
  std::vector<Spelling> spellings_;  ///< Longest first.
};

}  // namespace policyc
