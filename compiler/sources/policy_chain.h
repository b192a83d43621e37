// Reads a policy file together with all that it extends.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/file_view.h"
#include "compiler/sources/foreign/translation.h"

namespace policyc {

inline constexpr size_t kMaxExtendsDepth = 16;
inline constexpr size_t kMaxChainFiles = 64;
inline constexpr size_t kMaxChainEntries = 10000;

struct ChainOptions {
  Layer layer;
  std::string home;
  /// Set when someone else may have written the chain, and so could aim it at a secret. A link is then followed only to
  /// a .toml or .json file, and errors show a file's text only if this accepts its resolved path.
  std::function<bool(const std::string& path)> may_quote;
  /// If set, the first file may be another tool's settings, which are read for these places.
  const Places* foreign_places = nullptr;
};

struct PolicyChain {
  std::vector<Entry> entries;  ///< Those of an extended file come before those of the file that extends it.
  std::vector<std::string> files;
  std::string digest;  ///< Of the place and the bytes of every file, exactly as they were read.
  std::vector<Problem> problems;
  std::vector<Unenforced> unenforced;
};

/// `path` is absolute. A file that is reached twice counts once.
PolicyChain read_policy_chain(const FileView& files, const std::string& path, const ChainOptions& options);

/// Words for an error of `FileView::read`.
std::string why_unreadable(int code);

}  // namespace policyc
