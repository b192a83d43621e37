#include "cli/allow_save.h"

#include <algorithm>
#include <map>
#include <optional>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/policy_chain.h"
#include "hooks/install/changes.h"
#include "hooks/install/json_text.h"
#include "hooks/install/toml_edit.h"
#include "state/trust.h"

namespace policyc {
namespace {

/// Reads each file once, so that the policy that gets trusted is the one that was checked, plus the edit.
class FrozenFiles final : public FileView {
 public:
  Result<FileType> type_of(const std::string& path) const override { return disk().type_of(path); }
  Result<std::vector<FolderEntry>> list(const std::string& folder) const override { return disk().list(folder); }
  Result<std::string> read_link(const std::string& path) const override { return disk().read_link(path); }
  Result<std::string> read(const std::string& path, size_t limit) const override {
    if (const auto known = contents_.find(path); known != contents_.end()) return known->second;
    if (sealed_) return Errno{ESTALE};
    Result<std::string> content = disk().read(path, limit);
    if (content) contents_[path] = *content;
    return content;
  }

  void put(const std::string& path, const std::string& content) { contents_[path] = content; }
  void seal() { sealed_ = true; }

 private:
  mutable std::map<std::string, std::string> contents_;
  bool sealed_ = false;
};

PolicyChain valid_chain(const FileView& files, const std::string& path, const ChainOptions& options) {
  PolicyChain chain = read_policy_chain(files, path, options);
  if (!chain.problems.empty()) throw Error(cat("nothing was saved: ", chain.problems.front().str()));
  return chain;
}

std::string project_policy_file(const Places& places) {
  const std::string json = join_path(places.workspace, "policyc.json");
  const Result<FileType> type = disk().type_of(json);
  return type && *type != FileType::kFolder ? json : join_path(places.workspace, "policyc.toml");
}

}  // namespace

std::string save_allowed_host(const Places& places, bool to_project, const std::string& host) {
  const std::string path = to_project ? project_policy_file(places) : join_path(places.config, "policy.toml");
  const std::string real = resolve_path(disk(), path).path;
  if (to_project && !is_within(real, places.workspace)) {
    throw Error(cat("nothing was saved: ", printable(path),
                    " is a link that leads out of the workspace; add the host to it by hand"));
  }
  if (const Result<FileType> type = disk().type_of(real); type && *type == FileType::kFolder) {
    throw Error(cat("nothing was saved: ", printable(path),
                    " is a folder. If a running sandbox holds the name, leave out --save or wait for it to end"));
  }

  FrozenFiles files;
  const Result<std::string> present = files.read(real, kMaxDocumentBytes);
  if (!present && present.error() != ENOENT) fail_to(cat("read ", printable(path)), present.error());
  std::string text = present ? *present : "version = 1\n";
  std::optional<JsonText> json;
  if (path.ends_with(".json")) text = json.emplace(real).text();
  files.put(real, text);
  const ChainOptions options{to_project ? Layer::kProject : Layer::kUser, places.home};
  const PolicyChain before = valid_chain(files, path, options);
  files.seal();

  const TrustRecord trust(places.state, places.workspace);
  const bool is_accepted = !to_project || std::ranges::none_of(before.entries, &Entry::widens) ||
                           trust.check(before.digest) == Trust::kTrusted;
  const std::string caveat =
      is_accepted ? ""
                  : "That file's grants are not trusted. To see them: policyc check. To accept them: policyc trust\n";
  for (const Entry& entry : before.entries) {
    if (entry.key->name == "network.allow" && entry.rule.text == host) {
      return cat("It is already in ", entry.rule.origin.str(), ".\n", caveat);
    }
  }

  if (json) json->append({"network", "allow"}, in_quotes(host));
  text = json ? json->text() : append_toml_item(text, path, {"network", "allow"}, in_quotes(host));
  files.put(real, text);
  const PolicyChain after = valid_chain(files, path, options);
  apply_change({real, text});
  if (to_project && is_accepted) trust.grant(after.digest);
  return cat("Saved in ", printable(path), ".\n", caveat);
}

}  // namespace policyc
