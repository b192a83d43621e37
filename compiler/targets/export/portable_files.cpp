#include <algorithm>
#include <cctype>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/protected_list.h"
#include "compiler/targets/export/draft.h"

namespace policyc {
namespace {

using PathAnchor = PortablePath::Anchor;

bool is_plain_set(std::string_view members) {
  return !members.empty() && std::ranges::all_of(members, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
  });
}

/// The targets have no backslash, and disagree on braces, negated sets and outer spaces. A star stands in for those.
std::string in_shared_syntax(std::string_view glob, bool& is_widened) {
  std::string shared;
  const bool has_unprintable = printable(glob) != glob;
  const auto widen = [&] {
    if (!shared.ends_with('*')) shared += '*';
    is_widened = true;
  };
  for (size_t at = 0; at < glob.size(); ++at) {
    const bool is_escaped = glob[at] == '\\' && at + 1 < glob.size();
    if (is_escaped) ++at;
    const char letter = glob[at];
    const bool is_ascii = static_cast<unsigned char>(letter) < 0x80;
    if (is_escaped && (letter == '*' || letter == '?' || letter == '[')) {
      shared += cat('[', letter, ']');
    } else if (letter == '[') {
      const size_t end = std::min(glob.find('/', at), glob.size());
      const size_t close = glob.find(']', at);
      if (close < end && is_plain_set(glob.substr(at + 1, close - at - 1))) {
        shared += glob.substr(at, close + 1 - at);
        at = close;
      } else {
        widen();
        at = end - 1;
      }
    } else if (!is_ascii && (is_escaped || has_unprintable)) {
      widen();
      while (at + 1 < glob.size() && (static_cast<unsigned char>(glob[at + 1]) & 0xc0U) == 0x80) ++at;
    } else if (letter == '\\' || letter == '{' || letter == '}' ||
               std::iscntrl(static_cast<unsigned char>(letter)) != 0 ||
               (letter == ' ' && (at + 1 == glob.size() || shared.empty()))) {
      widen();
    } else if (letter != '*' || !is_widened || !shared.ends_with('*') || (at > 0 && glob[at - 1] == '*')) {
      shared += letter;
    }
  }
  return shared;
}

std::string way_from(std::string_view folder, std::string_view path) {
  std::vector<std::string> steps;
  for (; !is_within(path, folder); folder = parent_of(folder)) steps.emplace_back("..");
  if (path != folder) steps.emplace_back(relative_to(path, folder));
  return join(steps, "/");
}

bool any_path_covers(const PortablePaths& paths, std::string_view path) {
  return std::ranges::any_of(paths, [&](const PortablePath& one) { return one.pattern.covers(path); });
}

class FileFlattener {
 public:
  explicit FileFlattener(ExportDraft& draft) : draft_(draft), places_(draft.places) {}

  PortableFiles flatten() {
    const FileSettings& settings = draft_.settings.filesystem;
    const Rule workspace{"", "the workspace", {std::string(kBuiltIn)}};
    roots_.push_back({PathAnchor::kWorkspace, "", PathPattern(places_.workspace), workspace});
    if (!settings.read_only) files_.allow_write = roots_;
    for (const Rule& rule : settings.allow_write) add_grant(files_.allow_write, rule);
    for (const PortablePath& grant : files_.allow_write) {
      if (!any_path_covers(roots_, grant.pattern.base())) roots_.push_back(grant);
    }
    for (const Rule& rule : settings.allow_read) add_grant(files_.allow_read, rule);
    for (const Rule& rule : settings.deny_write) add_deny(files_.deny_write, rule);
    for (const Rule& rule : settings.deny_read) add_deny(files_.deny_read, rule);
    settle_reopenings();
    add_protected();
    drop_dead_grants();
    return std::move(files_);
  }

 private:
  /// The paths of a policy above the workspace have been made absolute, and name this checkout's folders.
  bool is_from_outer_policy(const Rule& rule, const std::string& path) const {
    const std::string_view folder = rule.origin.file.starts_with('/') ? parent_of(rule.origin.file) : "/";
    return rule.origin.layer == Layer::kProject && folder != "/" && folder != places_.home &&
           is_within(places_.workspace, folder) && is_within(path, folder);
  }

  PortablePath spell(const std::string& text, const Rule& rule, bool& is_widened) const {
    const bool at_home = text == "~" || text.starts_with("~/");
    const bool is_absolute = text.starts_with('/');
    const PathPattern written(at_home       ? places_.home
                              : is_absolute ? "/"
                                            : places_.workspace,
                              std::string_view(text).substr(at_home ? 1 : 0));
    const std::string& base = written.base();
    PathAnchor anchor = at_home ? PathAnchor::kHome : PathAnchor::kWorkspace;
    if (is_absolute && !is_within(base, places_.workspace) && !is_from_outer_policy(rule, base)) {
      anchor = is_within(base, places_.home) ? PathAnchor::kHome : PathAnchor::kRoot;
    }
    const std::string folder = anchor == PathAnchor::kRoot   ? "/"
                               : anchor == PathAnchor::kHome ? places_.home
                                                             : places_.workspace;
    std::string glob = escape_wildcards(way_from(folder, base));
    if (!written.is_literal()) glob += cat(glob.empty() ? "" : "/", written.glob());
    glob = in_shared_syntax(glob, is_widened);
    return {anchor, glob, is_widened ? PathPattern(folder, glob) : written, rule};
  }

  void add_grant(PortablePaths& list, const Rule& rule) {
    bool is_widened = false;
    PortablePath path = spell(rule.text, rule, is_widened);
    if (path.has_wildcard()) {
      draft_.lose(Drift::kStricter, rule, "left out, as a grant cannot hold a wildcard or a special character");
    } else if (path.climbs() && draft_.target == ExportTarget::kCodex) {
      draft_.lose(Drift::kStricter, rule, R"(left out, as Codex takes no ".."; start the path with "~/")");
    } else {
      list.push_back(std::move(path));
    }
  }

  void add_deny(PortablePaths& list, const Rule& rule) {
    if (!rule.text.starts_with("**/")) return add_deny(list, rule.text, rule);
    for (const PortablePath& root : roots_) add_deny(list, join_path(root.str(), rule.text), rule);
  }

  void add_deny(PortablePaths& list, const std::string& text, const Rule& rule) {
    bool is_widened = false;
    list.push_back(spell(text, rule, is_widened));
    if (is_widened) {
      draft_.lose(Drift::kStricter, rule, cat("written as ", in_quotes(list.back().str()), ", which matches more"));
    }
  }

  /// The targets have no layers, so whatever a layer decides between two rules is decided here.
  void settle_reopenings() {
    const PortablePaths all_denies = files_.deny_read;
    std::erase_if(files_.deny_read, [&](const PortablePath& deny) {
      return deny.pattern.is_literal() && std::ranges::any_of(files_.allow_read, [&](const PortablePath& allow) {
               return allow.pattern.base() == deny.pattern.base() && allow.rule.origin.layer > deny.rule.origin.layer;
             });
    });
    std::erase_if(files_.allow_read, [&](const PortablePath& allow) {
      const std::string& path = allow.pattern.base();
      for (const PortablePath& deny : files_.deny_read) {
        if (!deny.pattern.covers(path)) continue;
        if (deny.rule.origin.layer > allow.rule.origin.layer) return true;
        if (deny.pattern.is_literal() && deny.pattern.base() == path) return true;
        if (deny.has_wildcard() && draft_.target == ExportTarget::kCodex) {
          draft_.lose(Drift::kStricter, allow.rule, "left out, as nothing reopens a deny with a wildcard in Codex");
          return true;
        }
      }
      return !any_path_covers(all_denies, path);
    });
  }

  void protect(const std::string& text, const Rule& rule) {
    bool is_widened = false;
    files_.deny_write.push_back(spell(text, rule, is_widened));
  }

  void add_protected() {
    // With no variables, so that nothing is moved to where it is on this machine.
    const ProtectedList list = read_protected_list({.workspace = places_.workspace, .home = places_.home});
    for (const PortablePath& root : roots_) {
      // A name beneath a granted file would keep the targets from starting, and only the disk tells files from folders.
      if (&root != &roots_.front()) {
        draft_.lose(Drift::kLooser, root.rule, "a project's settings in this folder are not protected");
        continue;
      }
      for (const ProtectedName& name : list.project) protect("./" + name.path, *name.rule);
      protect("./.git/" + list.git_hooks.path, *list.git_hooks.rule);
      protect("./.git/" + list.git_config_files.front().path, *list.git_config_files.front().rule);
    }
    for (const std::string& file : draft_.settings.files) {
      if (is_within(file, places_.workspace)) protect(escape_wildcards(file), *list.own_files);
    }
    for (const ProtectedNames* names : {&list.user, &list.state, &list.git_user_config}) {
      for (const ProtectedName& name : *names) {
        const auto overlaps = [&](const PortablePath& grant) {
          const std::string& base = grant.pattern.base();
          return !grant.rule.key.empty() && (is_within(name.path, base) || is_within(base, name.path));
        };
        if (std::ranges::any_of(files_.allow_write, overlaps)) protect(escape_wildcards(name.path), *name.rule);
      }
    }
  }

  /// In Codex, a grant inside a deny would reopen it.
  void drop_dead_grants() {
    std::erase_if(files_.allow_write, [&](const PortablePath& grant) {
      const std::string& path = grant.pattern.base();
      if (any_path_covers(files_.deny_write, path)) return true;
      if (!files_.hides(path)) return false;
      draft_.lose(Drift::kStricter, grant.rule, "not writable, not even in part, as it is hidden");
      return true;
    });
  }

  ExportDraft& draft_;
  const Places& places_;
  PortablePaths roots_;
  PortableFiles files_;
};

}  // namespace

std::string PortablePath::str() const {
  if (anchor == Anchor::kRoot) return '/' + glob;
  return cat(anchor == Anchor::kHome ? '~' : '.', glob.empty() ? "" : "/", glob);
}

bool PortableFiles::writes_workspace() const {
  return std::ranges::any_of(allow_write, [](const PortablePath& grant) { return grant.str() == "."; });
}

bool PortableFiles::hides(std::string_view path) const {
  return std::ranges::any_of(deny_read, [&](const PortablePath& deny) {
    const std::optional<size_t> depth = deny.pattern.matched_length(path);
    return depth && std::ranges::none_of(allow_read, [&](const PortablePath& allow) {
             return allow.pattern.matched_length(path) >= depth;
           });
  });
}

bool PortableFiles::is_granted(std::string_view path) const {
  return any_path_covers(allow_write, path) && !any_path_covers(deny_write, path);
}

bool PortableFiles::cuts_into_grant(const PortablePath& deny) const {
  return std::ranges::any_of(allow_write, [&](const PortablePath& grant) {
    const std::string& folder = grant.pattern.base();
    return !deny.pattern.covers(folder) &&
           (is_within(deny.pattern.base(), folder) || deny.pattern.reaches_beneath(folder));
  });
}

PortableFiles portable_files(ExportDraft& draft) { return FileFlattener(draft).flatten(); }

}  // namespace policyc
