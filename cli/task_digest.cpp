#include "cli/task_digest.h"

#include <fcntl.h>

#include "base/file_identity.h"
#include "base/files.h"
#include "base/paths.h"
#include "base/sha256.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/task_walk.h"
#include "compiler/policy/path_pattern.h"

namespace policyc {
namespace {

std::string digest_of_file(const std::string& path) {
  constexpr size_t kMaxBytes = 64 << 20;
  const Result<std::string> content = read_file(path, kMaxBytes);
  return content ? sha256_hex(*content) : cat("errno ", content.error());
}

std::string digest_of_policy(const MergedLayers& layers) {
  const Settings& settings = layers.settings;
  std::string text = cat(layers.untrusted.size(), '\n');
  for (const std::string& file : settings.files) text += cat(in_quotes(file), digest_of_file(file), '\n');
  // These are the keys that flags add to.
  for (const Rules* rules :
       {&settings.filesystem.allow_write, &settings.filesystem.deny_read, &settings.network.allow}) {
    for (const Rule& rule : *rules) {
      if (rule.origin.layer == Layer::kCommandLine) text += cat(rule.str(), '\n');
    }
  }
  return sha256_hex(text);
}

/// A fresh checkout at the same path has nothing of the set-up.
std::string digest_of_workspace(const Places& places) {
  const Result<FileIdentity> folder = identify(AT_FDCWD, places.workspace);
  if (!folder) fail_to(cat("look at ", printable(places.workspace)), folder.error());
  return sha256_hex(cat(folder->inode, ' ', folder->born, ' ', in_quotes(places.cache_folder)));
}

std::string digest_of_inputs(const Rules& inputs, const std::string& workspace) {
  std::string digest = sha256_hex("");
  TreeWalk tree;
  for (const Rule& input : inputs) {
    const PathPattern pattern(workspace, clean_path("/" + input.text).substr(1));
    // Otherwise `**/package.json` would take in what the set-up itself installs.
    const bool skips_packages = input.text.find("node_modules") == std::string::npos;
    const std::string top = resolve_path(disk(), pattern.base()).path;
    bool matches = false;
    tree.walk(top, [&](const WalkedEntry& entry) {
      const std::string path = clean_path(join_path(pattern.base(), relative_to(entry.path, top)));
      const bool is_covered = pattern.covers(path);
      if (S_ISDIR(entry.status.st_mode)) {
        return !(skips_packages && entry.name == "node_modules") && (is_covered || pattern.reaches_beneath(path));
      }
      if (!is_covered) return false;
      matches = true;
      digest =
          sha256_hex(cat(digest, in_quotes(path), S_ISLNK(entry.status.st_mode) ? digest_of_file(entry.path) : ""));
      if (S_ISREG(entry.status.st_mode)) {
        tree.read(entry, 0, [&](std::string_view piece) {
          digest = sha256_hex(cat(digest, sha256_hex(piece)));
          return true;
        });
      }
      return false;
    });
    if (!tree.gap().empty()) {
      throw Error(cat("cannot read all of ", input.str(), " (", input.origin.str(), "): ", tree.gap()));
    }
    if (!matches) tell(cat(input.str(), " (", input.origin.str(), ") matches no file"));
  }
  return digest;
}

}  // namespace

SetupDigests setup_digests(const RunOptions& options, const Places& places, const MergedLayers& layers) {
  const TaskSettings& task = layers.settings.task;
  return {.script = sha256_hex(task.setup.value().text),
          .policy = digest_of_policy(layers),
          .engine = sha256_hex(cat(options.engine, ' ', options.rootfs.empty() ? "" : absolute_path(options.rootfs))),
          .workspace = digest_of_workspace(places),
          .inputs = digest_of_inputs(task.inputs, places.workspace)};
}

std::string why_set_up(const SetupState& state, const SetupDigests& now) {
  constexpr std::pair<std::string SetupDigests::*, const char*> kReasons[] = {
      {&SetupDigests::workspace, "the workspace is new"}, {&SetupDigests::script, "the script has changed"},
      {&SetupDigests::policy, "the policy has changed"},  {&SetupDigests::engine, "the engine has changed"},
      {&SetupDigests::inputs, "an input has changed"},
  };
  if (!state.done) return "none has succeeded yet";
  for (const auto& [part, reason] : kReasons) {
    if ((*state.done).*part != now.*part) return reason;
  }
  return {};
}

}  // namespace policyc
