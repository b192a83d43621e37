#include "compiler/sources/policy_chain.h"

#include <algorithm>
#include <set>

#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"
#include "compiler/sources/built_in.h"
#include "compiler/sources/foreign/agent_layer.h"
#include "compiler/sources/source_text.h"

namespace policyc {
namespace {

class ChainReader {
 public:
  ChainReader(const FileView& files, const ChainOptions& options) : files_(files), options_(options) {}

  PolicyChain read(const std::string& path) {
    read_path(path, nullptr);
    if (options_.layer == Layer::kProject) chain_.digest = sha256_hex(fingerprints_);
    return std::move(chain_);
  }

 private:
  /// `cause` is the `extends` entry that leads here, if any.
  void read_path(const std::string& path, const Entry* cause) {
    const auto refuse = [&](std::string_view reason) {
      if (cause == nullptr) return chain_.problems.push_back({path, {}, cat("cannot read this policy: ", reason)});
      const Origin& origin = cause->rule.origin;
      chain_.problems.push_back({origin.file,
                                 {origin.line, cause->column},
                                 cat("cannot extend ", in_quotes(cause->rule.text), ": ", reason)});
    };
    const auto [real, links] = resolve_path(files_, path);
    if (const auto start = std::ranges::find(open_, real); start != open_.end()) {
      return refuse(cat("that makes a cycle: ", printable(cat(join({start, open_.end()}, " -> "), " -> ", real))));
    }
    // Every route to a file is listed, so that each link on it is protected.
    if (!links.empty() || !seen_.contains(real)) chain_.files.push_back(links.empty() ? real : path);
    if (!seen_.insert(real).second) return;
    if (open_.size() > kMaxExtendsDepth)
      return refuse(cat("extends can be nested at most ", kMaxExtendsDepth, " deep"));
    if (seen_.size() > kMaxChainFiles) {
      stopped_ = true;
      return refuse(cat("a policy can consist of at most ", kMaxChainFiles, " files"));
    }
    if (options_.may_quote && !links.empty() && !real.ends_with(".toml") && !real.ends_with(".json")) {
      return refuse("it is a link to something other than a .toml or .json file");
    }
    const Result<std::string> bytes = files_.read(real, kMaxDocumentBytes);
    if (!bytes) return refuse(why_unreadable(bytes.error()));
    if (options_.layer == Layer::kProject) fingerprints_ += cat(real, '\0', sha256_hex(*bytes));

    const std::string& shown = cause == nullptr && !links.empty() ? path : real;
    const bool may_be_foreign = cause == nullptr && options_.foreign_places != nullptr;
    const auto format = may_be_foreign ? find_foreign_format(*bytes, shown) : std::nullopt;
    PolicyFile file = format ? translate(*format, *bytes, shown) : read_policy_file(*bytes, shown, options_.layer);
    if (!file.problems.empty() && options_.may_quote && !options_.may_quote(real)) {
      return refuse(cat("it is not a valid policy; to see why, run: policyc check ", printable(shell_word(real))));
    }
    open_.push_back(real);
    take(std::move(file), shown);
    open_.pop_back();
  }

  PolicyFile translate(ForeignFormat format, std::string_view bytes, const std::string& file) {
    const Places& places = *options_.foreign_places;
    std::string root(parent_of(clean_path(file)));
    // A project's settings speak of the project, as they would if Claude Code had found them there.
    if (name_of(root) == ".claude" && parent_of(root) != places.home) root.resize(parent_of(root).size());
    std::vector<CodexDocument> documents;
    ForeignFile read =
        read_foreign_file(format, bytes, {places, file, options_.layer, root, places.workspace}, documents);
    std::erase_if(read.entries, lifts_restriction);
    chain_.unenforced = std::move(read.unenforced);
    return {std::move(read.entries), std::move(read.problems)};
  }

  void take(PolicyFile file, const std::string& name) {
    std::ranges::move(file.problems, std::back_inserter(chain_.problems));
    entry_count_ += file.entries.size();
    if (entry_count_ > kMaxChainEntries) {
      stopped_ = true;
      chain_.problems.push_back(
          {name, {}, cat("a policy and all that it extends can have at most ", kMaxChainEntries, " entries")});
    }
    for (const Entry& entry : file.entries) {
      if (!stopped_ && entry.key->name == "extends") extend(entry);
    }
    std::ranges::move(file.entries, std::back_inserter(chain_.entries));
  }

  void extend(const Entry& entry) {
    const std::string& text = entry.rule.text;
    if (text.starts_with("~/")) return read_path(join_path(options_.home, text.substr(2)), &entry);
    if (!text.starts_with(kPresetPrefix)) return read_path(join_path(parent_of(open_.back()), text), &entry);
    if (!seen_.insert(text).second) return;
    const std::string_view bytes = built_in_file(cat("presets/", text.substr(kPresetPrefix.size()), ".toml"));
    take(read_policy_file(bytes, text, options_.layer), text);
  }

  const FileView& files_;
  const ChainOptions& options_;
  PolicyChain chain_;
  std::vector<std::string> open_;  ///< The files that lead to the one being read, itself included.
  std::set<std::string> seen_;
  std::string fingerprints_;
  size_t entry_count_ = 0;
  bool stopped_ = false;
};

}  // namespace

std::string why_unreadable(int code) {
  if (code == EFBIG) return too_large_message();
  return code == EINVAL ? "it is not a regular file" : describe_errno(code);
}

PolicyChain read_policy_chain(const FileView& files, const std::string& path, const ChainOptions& options) {
  return ChainReader(files, options).read(path);
}

}  // namespace policyc
