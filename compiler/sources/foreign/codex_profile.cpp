#include "compiler/sources/foreign/codex_profile.h"

#include <algorithm>

#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/path_pattern.h"

namespace policyc {
namespace {

constexpr size_t kMaxProfileDepth = 16;
constexpr size_t kMaxProfilePaths = 1000;

class CodexSandboxReader {
 public:
  CodexSandboxReader(Translation& out, std::span<const CodexDocument> documents)
      : out_(out), documents_(documents), own_(documents.back()), workspace_(out.context().places.workspace) {}

  bool read() {
    check_mode(own_.root, "sandbox_mode");
    if (const Node* profiles = own_.root.find("profiles")) {
      for (const Node& profile : profiles->children)
        check_mode(profile, cat("profiles.", profile.key, ".sandbox_mode"));
    }
    const Node* mode = own_mode();
    // Codex takes the profile when one file has both.
    for (size_t i = documents_.size(); i-- > 0;) {
      if (const Node* name = documents_[i].root.find("default_permissions")) {
        is_chosen_here_ = &documents_[i] == &own_;
        return read_profile(*name);
      }
      if (mode != nullptr || documents_[i].root.find("sandbox_mode") != nullptr) break;
    }
    return read_mode(mode);
  }

 private:
  struct Part {
    const CodexDocument* document;
    const Node* table;
  };

  struct Access {
    const CodexDocument* document;
    std::string folder;
    std::string glob;
    const Node* value;
    std::string base;
  };

  /// Codex refuses to start on any other value, even in a profile that is not in use.
  void check_mode(const Node& table, std::string key) {
    constexpr std::string_view kModes[] = {"read-only", "workspace-write", "danger-full-access"};
    const Node* mode = table.find("sandbox_mode");
    if (mode == nullptr || std::ranges::count(kModes, mode->text) > 0) return;
    out_.enter(std::move(key));
    out_.reject("filesystem.deny_write", *mode, R"(write "read-only", "workspace-write" or "danger-full-access")");
  }

  const Node* own_mode() const {
    const Node* name = own_.root.find("profile");
    const Node* profiles = own_.root.find("profiles");
    const Node* profile = name != nullptr && profiles != nullptr ? profiles->find(name->text) : nullptr;
    const Node* mode = profile != nullptr ? profile->find("sandbox_mode") : nullptr;
    return mode != nullptr ? mode : own_.root.find("sandbox_mode");
  }

  const Node* highest(std::string_view path) const {
    const Node* found = nullptr;
    for (const CodexDocument& document : documents_) {
      if (const Node* node = find_dotted(document.root, path)) found = node;
    }
    return found;
  }

  bool read_mode(const Node* mode) {
    if (mode != nullptr) {
      out_.enter("sandbox_mode");
      if (mode->text == "danger-full-access") out_.skip(*mode, kStaysConfined);
      const bool writes = mode->text == "workspace-write" || mode->text == "danger-full-access";
      out_.add("filesystem.read_only", writes ? "false" : "true", *mode);
      if (!writes) {
        out_.override_lower("filesystem.allow_write");
        out_.override_lower("network.allow");
        return false;
      }
    } else if (const Node* lower = highest("sandbox_mode"); lower != nullptr && lower->text == "read-only") {
      return false;
    }
    if (const Node* roots = find_dotted(own_.root, "sandbox_workspace_write.writable_roots")) {
      out_.enter("sandbox_workspace_write.writable_roots");
      out_.override_lower("filesystem.allow_write");
      for (const Node* root : out_.strings(*roots, "filesystem.allow_write")) {
        out_.add_path("filesystem.allow_write", std::string(parent_of(own_.file)), escape_wildcards(root->text), *root);
      }
    }
    const Node* access = highest("sandbox_workspace_write.network_access");
    if (access != nullptr && !access->is_true()) out_.override_lower("network.allow");
    return access != nullptr && access->is_true();
  }

  /// Finds the tables that make up a profile, weakest first. Returns the built-in one at the bottom, or "" for none.
  std::string collect_parts(std::string name, const Node& at) {
    for (size_t depth = 0; !name.empty() && !name.starts_with(':'); ++depth) {
      std::vector<Part> level;
      const Node* parent = nullptr;
      for (const CodexDocument& document : documents_) {
        const Node* profiles = document.root.find("permissions");
        const Node* table = profiles != nullptr ? profiles->find(name) : nullptr;
        if (table == nullptr) continue;
        level.push_back({&document, table});
        if (const Node* extends = table->find("extends")) parent = extends;
      }
      if (depth == kMaxProfileDepth) {
        out_.reject("filesystem.read_only", at,
                    cat("profiles extend each other in a cycle, or more than ", depth, " deep"));
        return ":read-only";
      }
      if (level.empty()) {
        if (is_chosen_here_)
          out_.skip(at, cat("the profile ", in_quotes(name), " is not defined, so it counts as read-only"));
        return ":read-only";
      }
      parts_.insert(parts_.begin(), level.begin(), level.end());
      name = parent != nullptr ? parent->text : "";
    }
    return name;
  }

  /// A file that does not choose the profile answers only for what it adds to it.
  bool is_ours(const CodexDocument* document) const { return is_chosen_here_ || document == &own_; }

  void enter(const CodexDocument* document, std::string_view key) {
    out_.enter_file(document->file);
    out_.enter(cat("permissions.", profile_, '.', key));
  }

  bool read_profile(const Node& name) {
    profile_ = name.text;
    out_.enter("default_permissions");
    const std::string built_in = collect_parts(profile_, name);
    writes_workspace_ = built_in == ":workspace" || built_in == ":danger-full-access";
    reads_root_ = !built_in.empty();
    for (const Part& part : parts_) collect_accesses(part);
    out_.enter_file(own_.file);
    out_.enter("default_permissions");
    if (accesses_.size() > kMaxProfilePaths) {
      out_.reject("filesystem.deny_read", name, cat("a profile can list at most ", kMaxProfilePaths, " paths"));
      return false;
    }
    if (is_chosen_here_) {
      for (const char* key : {"filesystem.allow_write", "filesystem.allow_read", "network.allow"})
        out_.override_lower(key);
      if (built_in == ":danger-full-access") out_.skip(name, kStaysConfined);
      if (!reads_root_) out_.skip(name, "paths outside the home folder that the profile does not list stay readable");
      out_.add("filesystem.read_only", writes_workspace_ ? "false" : "true", name);
      if (!reads_root_) hide_home(name);
    } else if (!writes_workspace_ && !parts_.empty() && parts_.back().document == &own_) {
      out_.add("filesystem.read_only", "true", *parts_.back().table);
    }
    for (const Access& access : accesses_) {
      if (is_ours(access.document)) add_access(access);
    }
    const bool is_open = read_network();
    out_.enter_file(own_.file);
    return is_open;
  }

  void hide_home(const Node& at) {
    out_.add("filesystem.deny_read", "~", at);
    if (writes_workspace_) out_.add("filesystem.allow_read", ".", at);
  }

  void collect_accesses(const Part& part) {
    const Node* paths = part.table->find("filesystem");
    if (paths == nullptr) return;
    enter(part.document, "filesystem");
    for (const Node& path : paths->children) {
      if (path.key == "glob_scan_max_depth" || path.key == ":minimal" || accesses_.size() > kMaxProfilePaths) continue;
      const bool is_workspace = path.key == ":workspace_roots" || path.key == ":project_roots";
      if (path.key == ":root" || path.key == "/") {
        reads_root_ = path.text == "read" || path.text == "write";
        writes_workspace_ = writes_workspace_ || path.text == "write";
        if (path.text == "write" && is_ours(part.document)) out_.skip(path, kStaysConfined);
      } else if (path.key.starts_with(':') && !is_workspace) {
        if (path.text != "write" && is_ours(part.document))
          out_.skip(path, cat(in_quotes(path.key), " keeps policyc's own rules"));
      } else if (path.kind != Node::Kind::kTable) {
        collect_access(part, workspace_, is_workspace ? "." : path.key, path);
      } else {
        const std::string folder = is_workspace ? workspace_ : out_.base_of(workspace_, escape_wildcards(path.key));
        for (const Node& inner : path.children) collect_access(part, folder, inner.key, inner);
      }
    }
  }

  void collect_access(const Part& part, const std::string& folder, const std::string& glob, const Node& value) {
    if (accesses_.size() > kMaxProfilePaths) return;
    std::erase_if(accesses_, [&](const Access& old) {
      return old.folder == folder && old.glob == glob && old.document == part.document;
    });
    const std::string base = out_.base_of(folder, glob);
    if (base == workspace_ && glob.find_first_of("*?[") == std::string::npos) writes_workspace_ = value.text == "write";
    accesses_.push_back({part.document, folder, glob, &value, base});
  }

  bool lies_in(const Access& inner, std::initializer_list<std::string_view> kinds) const {
    return std::ranges::any_of(accesses_, [&](const Access& outer) {
      return std::ranges::count(kinds, outer.value->text) > 0 && &outer != &inner && is_within(inner.base, outer.base);
    });
  }

  /// In Codex the deeper entry wins, so what an entry means here depends on those around it.
  void add_access(const Access& access) {
    enter(access.document, "filesystem");
    const auto add = [&](std::string_view key) { out_.add_path(key, access.folder, access.glob, *access.value); };
    const std::string& kind = access.value->text;
    if (kind != "read" && kind != "write") return add("filesystem.deny_read");
    const bool is_workspace = access.base == workspace_ && access.glob.find_first_of("*?[") == std::string::npos;
    const bool in_workspace = writes_workspace_ && is_within(access.base, workspace_);
    if (!reads_root_ || lies_in(access, {"deny", "none"})) {
      // Reopening the whole workspace on account of a deny inside it would gain nothing.
      if (!is_workspace || !reads_root_ || hides_above_workspace()) add("filesystem.allow_read");
    }
    if (kind == "write" && !in_workspace) add("filesystem.allow_write");
    if (kind == "read" && !is_workspace && (in_workspace || lies_in(access, {"write"}))) add("filesystem.deny_write");
  }

  bool hides_above_workspace() const {
    return std::ranges::any_of(accesses_, [&](const Access& access) {
      return access.value->text != "read" && access.value->text != "write" && !is_within(access.base, workspace_) &&
             is_within(workspace_, access.base);
    });
  }

  bool read_network() {
    bool is_enabled = false;
    bool is_limited = false;
    for (const Part& part : parts_) {
      if (const Node* enabled = find_dotted(*part.table, "network.enabled")) is_enabled = enabled->is_true();
      if (const Node* mode = find_dotted(*part.table, "network.mode")) is_limited = mode->text != "full";
    }
    const bool is_open = is_enabled && !is_limited;
    if (!is_open) out_.override_lower("network.allow");
    for (const Part& part : parts_) {
      if (!is_ours(part.document)) continue;
      if (const Node* roots = part.table->find("workspace_roots")) {
        enter(part.document, "workspace_roots");
        out_.skip_if_set(*roots, "there is one workspace; list other folders under filesystem");
      }
      const Node* network = part.table->find("network");
      if (network == nullptr) continue;
      for (const Node& member : network->children) {
        enter(part.document, "network." + member.key);
        if (member.key == "domains") {
          read_codex_domains(out_, member, is_open);
        } else if (member.key == "mode") {
          if (is_limited) out_.skip(member, "methods cannot be limited from here, so no domain is allowed");
        } else if (member.key != "enabled" || network->find("domains") == nullptr) {
          out_.skip_if_set(member, "commands reach only the hosts that are listed");
        }
      }
    }
    return is_open;
  }

  Translation& out_;
  std::span<const CodexDocument> documents_;
  const CodexDocument& own_;
  const std::string& workspace_;
  std::string profile_;
  std::vector<Part> parts_;
  std::vector<Access> accesses_;
  bool is_chosen_here_ = false;
  bool writes_workspace_ = false;
  bool reads_root_ = false;
};

}  // namespace

bool read_codex_sandbox(Translation& out, std::span<const CodexDocument> documents) {
  return CodexSandboxReader(out, documents).read();
}

void read_codex_domains(Translation& out, const Node& domains, bool network_is_open) {
  if (domains.kind != Node::Kind::kTable) return out.reject("network.deny", domains, "it must be a table");
  for (const Node& domain : domains.children) {
    if (domain.text != "allow") {
      out.add_host("network.deny", domain.key, domain);
    } else if (network_is_open) {
      out.add_host("network.allow", domain.key, domain);
    }
  }
}

}  // namespace policyc
