// Where Gemini CLI keeps its settings and its policy files.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "base/environment.h"
#include "compiler/sources/document.h"

namespace policyc {

/// Ours, in the user's folder.
inline constexpr std::string_view kGeminiPolicyFile = "policies/policyc.toml";

/// `~/.gemini`, or where GEMINI_CLI_HOME moves it.
std::string gemini_user_folder(const std::string& home, const Environment& environment);

/// Gemini's own numbers. A rule of a higher tier wins, whatever its priority.
enum class GeminiTier : unsigned char { kExtension = 2, kWorkspace, kUser, kAdmin };

struct GeminiDocument {
  std::string path;
  Node root;
  GeminiTier tier;
};

struct GeminiSetting {
  const Node* value = nullptr;
  std::string source;  ///< "file:line", safe to print.
};

class GeminiFiles {
 public:
  /// `folder` is where Gemini starts. Throws, with file and line, if a settings file cannot be read.
  GeminiFiles(const std::string& home, const std::string& folder, const Environment& environment);

  /// Lowest precedence first.
  const std::vector<GeminiDocument>& settings() const { return settings_; }
  GeminiSetting effective(std::initializer_list<std::string_view> path) const;
  /// All but our own. Throws as the constructor does.
  std::vector<GeminiDocument> read_policies() const;

 private:
  std::string folder_;
  std::string home_;
  std::string user_folder_;
  std::vector<GeminiDocument> settings_;
};

}  // namespace policyc
