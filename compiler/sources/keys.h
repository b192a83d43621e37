// Describes every policy key once. The reader, trust, locks and the JSON Schema all work from this table.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "compiler/policy/settings.h"

namespace policyc {

inline constexpr std::string_view kAdministratorFile = "/etc/policyc/policy.toml";
inline constexpr std::string_view kPresetPrefix = "preset:";

/// Each gives one entry for each string or scalar in the value.
enum class ValueType : uint8_t {
  kVersion,
  kString,
  kBoolean,
  kInteger,
  kIntegerList,
  kStringList,
  kRuleList,     ///< Its items are strings, or tables with a `pattern` and a `reason`.
  kStringTable,  ///< Its entries read "NAME=value".
  kTableList,    ///< Its items are tables with the key's `fields`, and each is one entry.
};

enum class KeyEffect : uint8_t {
  kNone,
  kTightens,
  kWidens,
  kTightensIfTrue,
  kTightensIfFalse,
  kTightensIfAsk,
  /// Alone it tightens, and beside others of its kind it widens them. Where it may not widen, it stands alone.
  kWidensItsKind,
};

/// A key of the tables in a `kTableList`.
struct Field {
  std::string_view name;
  ValueType type;  ///< kString, or kStringList, which cannot be empty.
  bool is_required;
  std::optional<std::string> (*problem)(std::string_view text);
  std::string_view doc;
};

struct Key {
  std::string_view name;  ///< "section.key", or "key" at the top.
  ValueType type;
  KeyEffect effect;
  /// Why an entry is invalid, with what to write instead. Null if any will do.
  std::optional<std::string> (*problem)(std::string_view text);
  /// Merges an entry into the settings. Null for a key that only steers the reading.
  void (*store)(Settings& settings, Rule rule);
  std::string_view doc;
  std::span<const Field> fields = {};
};

/// The keys of one section are adjacent.
std::span<const Key> policy_keys();
const Key* find_key(std::string_view name);
/// Whether `key` is `name`, or belongs to the section `name`.
bool is_named_by(const Key& key, std::string_view name);
/// Whether an entry of the administrator's `lock` holds `key`.
bool is_locked_by(const Key& key, std::string_view lock);

/// One valid value of a key.
struct Entry {
  const Key* key;
  Rule rule;
  int column = 0;

  bool widens() const;
  /// As a line of a policy, safe to print.
  std::string str() const;
};

}  // namespace policyc
