// What can be written where in a policy, and what it means: the table of keys, as an editor needs it.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/sources/keys.h"

namespace policyc::lsp {

/// A section, a key, or a key of the tables in a list.
struct Term {
  std::string path;               ///< Such as "network.http.methods".
  std::optional<ValueType> type;  ///< None for a section.
  KeyEffect effect = KeyEffect::kNone;
  decltype(Key::problem) problem = nullptr;
  std::string doc;
  bool is_required = false;

  /// What it stands under: "network.http.", or nothing.
  std::string_view prefix() const { return std::string_view(path).substr(0, path.rfind('.') + 1); }
  std::string_view name() const { return std::string_view(path).substr(prefix().size()); }
  bool is_table() const { return !type || type == ValueType::kStringTable; }
  bool is_list() const;
  bool holds_strings() const;
  /// As TOML opens it, if it is a table or a list of them: "[network]", "[[credential]]".
  std::string header() const;
  std::string_view type_name() const;
  /// In Markdown that also reads well as plain text.
  std::string documentation() const;
};

/// In the order of the table of keys.
const std::vector<Term>& policy_terms();
const Term* find_term(std::string_view path);

struct Choice {
  std::string text;
  std::string doc;
};

/// The values to offer. Each is valid for the term.
std::vector<Choice> choices_for(const Term& term);

}  // namespace policyc::lsp
