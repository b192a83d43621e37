// What the readers of other tools' settings share: they turn each key into entries of ours, or say why they cannot.
// A grant that cannot be expressed is skipped and listed. A deny is made stricter, or is an error.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/policy/places.h"
#include "compiler/sources/policy_file.h"

namespace policyc {

/// What gives the paths in a file their meaning.
struct ForeignContext {
  const Places& places;
  std::string file;
  Layer layer = Layer::kCommandLine;
  std::string root;   ///< The project that the file belongs to, or else the file's folder.
  std::string start;  ///< Where the tool was started.
};

/// A security setting that policyc does not enforce, or not in full.
struct Unenforced {
  Origin origin;
  std::string key;     ///< As the other tool spells it. Safe to print.
  std::string reason;  ///< Safe to print.
};

struct ForeignFile : PolicyFile {
  std::vector<Unenforced> unenforced;
  std::vector<std::string_view> overrides;  ///< Keys of ours whose grants in the agent's lower files no longer count.
};

inline constexpr std::string_view kStaysConfined = "policyc's sandbox stays as it is";
inline constexpr std::string_view kLeftToAgent = "left to the agent";

class Translation {
 public:
  /// How to read one key of the other tool's. With no function, the key needs nothing from policyc.
  struct Row {
    std::string_view name;  ///< Dotted.
    void (*read)(Translation& out, const Node& value);
  };

  explicit Translation(const ForeignContext& context) : context_(context), file_(context.file) {}
  const ForeignContext& context() const { return context_; }
  ForeignFile finish() { return std::move(result_); }

  /// Gives each member of `table` to its row. One that has none is listed, unless it is at the top, where most keys
  /// have nothing to do with security. Where a key is repeated, the last one grants and all of them deny.
  void read_table(const Node& table, std::span<const Row> rows, const std::string& prefix = {});
  /// Names the key, and the file, that what follows comes from.
  void enter(std::string key) { subject_ = std::move(key); }
  void enter_file(std::string file) { file_ = std::move(file); }

  /// The strings of a list that would go to our `key`.
  std::vector<const Node*> strings(const Node& list, std::string_view key);
  /// Returns the new rule, or null if there is none.
  Rule* add(std::string_view key, std::string text, const Node& at);
  /// `glob` starts at `folder`, unless it starts with "/" or "~".
  void add_path(std::string_view key, const std::string& folder, std::string_view glob, const Node& at);
  void add_host(std::string_view key, std::string_view host, const Node& at);
  void override_lower(std::string_view key) { result_.overrides.push_back(key); }

  void skip(const Node& at, std::string_view reason);
  /// Lists `value` unless it is false or empty.
  void skip_if_set(const Node& value, std::string_view reason);
  /// An error if `key` tightens; otherwise the value is skipped.
  void reject(std::string_view key, const Node& at, std::string_view reason);

  /// The absolute folder before the first wildcard of a path as `add_path` takes it.
  std::string base_of(const std::string& folder, std::string_view glob) const;

 private:
  std::string spell_path(const std::string& folder, std::string_view glob) const;
  void add_hidden_path(const std::string& text, const Node& at);

  const ForeignContext& context_;
  std::string file_;
  std::string subject_;
  bool is_shadowed_ = false;
  ForeignFile result_;
};

}  // namespace policyc
