#include "runtime/report/additions.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/policy_file.h"

namespace policyc {
namespace {

constexpr size_t kSiblingsToMerge = 5;
constexpr size_t kMaxRemarks = 30;

/// Folders that many programs share, or whose content gets run.
constexpr std::string_view kSharedHomeFolders[] = {
    ".cache", ".config", ".local", ".local/bin", ".local/lib", ".local/share", ".local/state", ".cargo/bin", "bin"};
constexpr std::string_view kSystemFolders[] = {"/usr", "/usr/local", "/var"};
constexpr std::string_view kKernelFolders[] = {"/dev", "/proc", "/sys"};
/// Parts of the paths of sockets whose servers run commands or use keys for their clients.
constexpr std::string_view kPowerfulSockets[] = {"docker",  "podman", "containerd", "libvirt", "lxd",     "incus",
                                                 "snapd",   "bus",    "systemd",    "ssh",     "gpg",     "agent",
                                                 "keyring", "tmux",   "screen",     "x11",     "wayland", "vscode"};

/// The entry that a remedy spells, if it is one valid line of policy.
std::optional<Rule> granted_by(const std::string& remedy) {
  PolicyFile file = read_policy_file(remedy, "remedy.toml", Layer::kUser);
  if (!file.problems.empty() || file.entries.size() != 1) return std::nullopt;
  return std::move(file.entries[0].rule);
}

/// Whether a program has probably made the name up, to remove or rename it, so that granting it would not be enough.
bool looks_temporary(std::string_view name) {
  const auto ends_it = [&](std::string_view end) { return name.ends_with(end); };
  if (std::ranges::any_of(std::initializer_list<std::string_view>{".lock", ".part", "-journal", "-wal"}, ends_it))
    return true;
  if (name.starts_with("tmp") || name.find(".tmp") != std::string_view::npos) return true;
  constexpr size_t kRandom = 6;  // As mkstemp makes them.
  if (name.size() <= kRandom) return false;
  const std::string_view stem = name.substr(0, name.size() - kRandom);
  const std::string_view tail = name.substr(stem.size());
  return (stem == "sed" || (stem.ends_with('.') && ascii_lower(tail) != tail)) &&
         tail.find('.') == std::string_view::npos;
}

bool is_guarded_host(const std::string& text) {
  const std::optional<Endpoint> endpoint = Endpoint::parse(text);
  const std::optional<Address> address = endpoint ? endpoint->host.address() : std::nullopt;
  return address && std::ranges::any_of(guarded_ranges(),
                                        [&](const GuardedRange& guard) { return guard.range.contains(*address); });
}

/// Why a person should decide on this grant; empty for an ordinary one.
std::string_view reason_to_withhold(const Denial& denial, const Rule& grant) {
  if (grant.key == "filesystem.allow_read") {
    if (denial.source.starts_with(kBuiltIn)) return "A credential store";
    if (denial.kind != DenialKind::kRead) return "Hidden, and so not writable";
  }
  if (grant.key == "network.allow" && is_guarded_host(grant.text)) return "An address that may hand out credentials";
  if (grant.key == "network.http" && join(grant.field("paths"), "").find('*') != std::string::npos) {
    return "A path that would be a wildcard";
  }
  const std::string lower = ascii_lower(grant.text);
  const auto is_named = [&](std::string_view part) { return lower.find(part) != std::string::npos; };
  if (denial.kind == DenialKind::kSocket && std::ranges::any_of(kPowerfulSockets, is_named)) {
    return "Its server would act for the command outside the sandbox";
  }
  return {};
}

std::string as_policy_table(const Rule& rule) {
  std::string text = cat("\n[[", rule.key, "]]\n");
  for (auto [name, values, is_list] : rule.fields) {
    for (std::string& value : values) value = in_quotes(value);
    text += cat(name, " = ", is_list ? "[" : "", join(values, ", "), is_list ? "]\n" : "\n");
  }
  return text;
}

class Additions {
 public:
  Additions(const Policy& policy, const FileView& files) : policy_(policy), files_(files) {}

  void add(const Denial& denial) {
    const std::optional<Rule> grant = granted_by(denial.remedy);
    if (!grant) {
      const std::string subject = cat(to_string(denial.kind), ' ', printable(denial.target), ": ", denial.rule);
      remark(denial.remedy.empty() ? cat("No policy allows this: ", subject)
                                   : cat("No addition allows this: ", subject, "; ", denial.remedy));
    } else if (const std::string_view reason = reason_to_withhold(denial, *grant); !reason.empty()) {
      remark(cat(reason, ": ", grant->str()));
    } else if (grant->key == "filesystem.allow_write" && denial.target.starts_with('/')) {
      add_write(clean_path(denial.target), *grant);
    } else if (grant->key == "network.http") {
      requests_.insert(as_policy_table(*grant));
    } else {
      grants_[grant->key].insert(grant->text);
    }
  }

  std::string finish() {
    grant_writes();
    drop_covered_ports();
    std::string text = cat(grants_.empty() && requests_.empty() ? "# Nothing to add.\n" : "", "version = 1\n");
    std::string section;
    for (const auto& [key, values] : grants_) {
      const size_t dot = key.find('.');
      if (section != key.substr(0, dot)) {
        section = key.substr(0, dot);
        text += cat("\n[", section, "]\n");
      }
      std::vector<std::string> items;
      for (const std::string& value : values) items.push_back(in_quotes(value));
      text += cat(key.substr(dot + 1),
                  items.size() == 1 ? cat(" = [", items[0], "]\n") : cat(" = [\n  ", join(items, ",\n  "), ",\n]\n"));
    }
    for (const std::string& table : requests_) text += table;
    if (!remarks_.empty()) text += "\n# Left out:\n";
    size_t shown = 0;
    for (const std::string& line : remarks_) {
      if (shown++ < kMaxRemarks) text += cat("# ", line, '\n');
    }
    return shown > kMaxRemarks ? cat(text, "# and ", shown - kMaxRemarks, " more\n") : text;
  }

 private:
  void remark(std::string_view line) { remarks_.insert(printable(line)); }

  bool is_absent(std::string_view path) const {
    const Result<FileType> type = files_.type_of(std::string(path));
    return !type && type.error() == ENOENT;
  }

  bool is_too_wide(std::string_view path) const {
    const Places& places = policy_.places;
    if (is_within(places.home, path) || is_within(places.workspace, path)) return true;
    if (is_within(path, places.home)) return std::ranges::count(kSharedHomeFolders, relative_to(path, places.home)) > 0;
    return !is_absent(path) && (parent_of(path) == "/" || std::ranges::count(kSystemFolders, parent_of(path)) > 0);
  }

  void add_write(std::string path, const Rule& grant) {
    if (std::ranges::any_of(kKernelFolders, [&](std::string_view folder) { return is_within(path, folder); }) &&
        !is_within(path, "/dev/shm")) {
      return remark(cat("The kernel's own files: ", grant.str()));
    }
    if (is_too_wide(path)) {
      return remark(cat(is_absent(path) ? "Too wide; make the folder and learn again: " : "Too wide: ", grant.str()));
    }
    // The outermost new folder holds nothing yet, and has to be made first.
    while (is_absent(parent_of(path)) && !is_too_wide(parent_of(path))) path.resize(parent_of(path).size());
    writes_[std::string(parent_of(path))].insert(path);
  }

  /// The policy's own remedy for a path spells it, and shows that a grant would lift the denial.
  std::optional<std::string> write_grant(const std::string& path) const {
    const std::optional<Rule> grant = granted_by(policy_.files.write_folder(path).remedy);
    return grant && grant->key == "filesystem.allow_write" ? std::optional(grant->text) : std::nullopt;
  }

  void grant_writes() {
    std::set<std::string> chosen;
    const auto is_made_up = [&](const std::string& path) { return is_absent(path) && looks_temporary(name_of(path)); };
    for (const auto& [folder, paths] : writes_) {
      const bool needs_folder = paths.size() >= kSiblingsToMerge || std::ranges::any_of(paths, is_made_up);
      if (needs_folder && !is_too_wide(folder) && write_grant(folder)) {
        chosen.insert(folder);
      } else {
        chosen.insert(paths.begin(), paths.end());
      }
    }
    for (const std::string& path : chosen) {
      std::string_view above = parent_of(path);
      while (above != "/" && !chosen.contains(std::string(above))) above = parent_of(above);
      if (above != "/") continue;
      if (const std::optional<std::string> text = write_grant(path)) {
        grants_["filesystem.allow_write"].insert(*text);
      } else {
        remark(cat("No addition allows this: write ", path));
      }
    }
  }

  /// A refused lookup names no port, so its entry covers them all.
  void drop_covered_ports() {
    const auto hosts = grants_.find("network.allow");
    if (hosts == grants_.end()) return;
    const std::set<std::string> all = hosts->second;
    std::erase_if(hosts->second, [&](const std::string& entry) {
      const HostAndPort parts = split_port(entry);
      return parts.port && all.contains(std::string(parts.host));
    });
  }

  const Policy& policy_;
  const FileView& files_;
  std::map<std::string, std::set<std::string>> grants_;  ///< By key.
  std::map<std::string, std::set<std::string>> writes_;  ///< By parent folder.
  std::set<std::string> requests_;
  std::set<std::string> remarks_;
};

}  // namespace

std::string policy_additions(const std::vector<Denial>& denials, const Policy& policy, const FileView& files) {
  Additions additions(policy, files);
  for (const Denial& denial : denials) additions.add(denial);
  return additions.finish();
}

}  // namespace policyc
