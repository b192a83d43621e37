#include "cli/compile_export.h"

#include <algorithm>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/find_places.h"
#include "cli/load_policy.h"
#include "cli/output.h"
#include "hooks/install/changes.h"
#include "hooks/install/json_text.h"

namespace policyc {
namespace {

/// In the form of `ExportedKey::items`. Of a table, only strings are shown.
std::string as_exported_item(const Node& node) {
  if (node.kind == Node::Kind::kString) return in_quotes(node.text);
  if (node.kind != Node::Kind::kTable) return printable(node.text);
  std::vector<std::string> members;
  members.reserve(node.children.size());
  for (const Node& member : node.children) members.push_back(cat(in_quotes(member.key), ": ", in_quotes(member.text)));
  return cat("{ ", join(members, ", "), " }");
}

/// A permission rule of a kind that no export writes, such as one for an MCP tool.
bool is_for_another_tool(const ExportedKey& key, const Node& item) {
  const auto starts = [&](std::string_view tool) { return item.text.starts_with(tool); };
  return key.path.front() == "permissions" && item.kind == Node::Kind::kString &&
         std::ranges::none_of(std::initializer_list<std::string_view>{"Bash(", "Read(", "Edit(", "WebFetch("}, starts);
}

/// JSON has no comment to carry a mark, but every export protects the policy file.
bool was_exported_before(const JsonText& file, const Export& exported) {
  return std::ranges::any_of(exported.keys, [&](const ExportedKey& key) {
    return key.path.back() == "denyWrite" &&
           std::ranges::count(file.get(key.path).value_or(Node()).children, "./policyc.toml", &Node::text) > 0;
  });
}

std::string merged_into_json(const std::string& path, Export& exported) {
  JsonText file(path);
  const bool is_update = was_exported_before(file, exported);
  std::string removed;
  for (ExportedKey key : exported.keys) {
    const std::optional<Node> old = file.get(key.path);
    const bool is_list = old && old->kind == Node::Kind::kList;
    for (const Node& item : !old ? std::vector<Node>() : is_list ? old->children : std::vector{*old}) {
      const std::string json = as_exported_item(item);
      if (key.items ? std::ranges::count(*key.items, json) > 0 : key.scalar == json) continue;
      if (key.items && is_for_another_tool(key, item)) {
        key.items->push_back(json);
      } else {
        removed += cat("\n  ", printable(path), ':', item.position.line, ": ", join(key.path, "."), ": ", json);
      }
    }
    if (!key.json().empty()) {
      file.set(key.path, key.json());
    } else if (old) {
      file.remove(key.path);
    }
  }
  if (removed.empty()) return file.text();
  if (!is_update) {
    throw Error(cat("nothing was written, because these settings would be lost:", removed,
                    "\n  move them to the policy or remove them, and run this again"));
  }
  exported.notes.push_back("removed these settings, which the policy does not have:" + removed);
  return file.text();
}

std::string content_to_save(const std::string& path, Export& exported) {
  const Result<std::string> old = read_file(path, kMaxDocumentBytes);
  if (!old && old.error() != ENOENT) fail_to(cat("read ", path), old.error());
  if (!old || trim(*old).empty() || is_untouched_export(*old)) return exported.text;
  if (!exported.keys.empty()) return merged_into_json(path, exported);
  throw Error(cat("nothing was written, because ", printable(path), " has text that policyc did not write\n",
                  "  choose another file, or leave out -o and merge the output by hand"));
}

}  // namespace

void compile_export(ExportTarget target, const CompileOptions& options) {
  if (!options.architecture.empty()) throw Error(cat("--arch has no meaning for the target ", options.target));
  const LoadedSettings loaded = load_settings(options.policy);
  for (const std::string& notice : loaded.notices) tell(notice);
  Export exported =
      export_policy(target, loaded.settings, loaded.places, written_entries(loaded.settings, loaded.places, disk()));
  if (options.output_file.empty()) {
    print(exported.text);
  } else {
    const std::string path = absolute_path(options.output_file);
    apply_change({path, content_to_save(path, exported)});
    if (target == ExportTarget::kClaude &&
        parent_of(clean_path(path)) != join_path(loaded.places.workspace, ".claude")) {
      exported.notes.emplace_back(
          "Claude Code finds the project's paths only if this file is in the project's .claude folder");
    }
  }
  for (const std::string& message : describe_losses(exported.losses)) tell(message);
  for (const std::string& note : exported.notes) tell(note);
}

}  // namespace policyc
