// Checks the `filesystem` rules, with the meaning that a run would give them.
#include "base/paths.h"

#include <algorithm>

#include "base/text.h"
#include "compiler/lint/findings.h"
#include "compiler/sources/file_rules.h"

namespace policyc {
namespace {

struct ProgramFolder {
  std::string_view path;
  std::string_view what;
};

constexpr std::string_view kUsuallyOnPath = "is usually on PATH";

/// Besides this machine's PATH, so that CI sees what a developer's machine would.
constexpr ProgramFolder kProgramFolders[] = {
    {"~/.local/bin", kUsuallyOnPath},
    {"~/bin", kUsuallyOnPath},
    {"~/.cargo/bin", kUsuallyOnPath},
    {"~/go/bin", kUsuallyOnPath},
    {"~/.bun/bin", kUsuallyOnPath},
    {"~/.deno/bin", kUsuallyOnPath},
    {"~/.pyenv/shims", kUsuallyOnPath},
    {"/usr/local/bin", kUsuallyOnPath},
    {"/usr/bin", kUsuallyOnPath},
    {"~/.config/systemd/user", "holds services that start at login"},
    {"~/.config/autostart", "holds programs that start at login"},
    {"/etc/systemd/system", "holds services that start at boot"},
    {"/etc/cron.d", "holds jobs that run as root"},
    {"/var/spool/cron", "holds scheduled jobs"},
};

/// What the hidden folders hold besides secrets, relative to the home folder.
constexpr std::string_view kHarmlessInStores[] = {
    ".ssh/*.pub",      ".ssh/config",     ".ssh/known_hosts*",   ".ssh/allowed_signers", ".aws/config",
    ".gnupg/pubring*", ".kube/cache",     ".docker/cli-plugins", ".docker/buildx",       ".config/gh/config.yml",
    ".claude/*.md",    ".claude/agents",  ".claude/commands",    ".claude/rules",        ".claude/plans",
    ".claude/skills",  ".claude/plugins", ".claude/hooks",       ".codex/*.md",          ".codex/skills",
    ".codex/prompts",  ".gemini/*.md",
};

class PathLinter {
 public:
  PathLinter(const FilePolicy& policy, const Places& places, const FileView& files, Findings& findings)
      : policy_(policy), places_(places), findings_(findings) {
    for (const auto& [path, what] : kProgramFolders) {
      const std::string folder = path.starts_with('~') ? join_path(places.home, path.substr(2)) : std::string(path);
      programs_.emplace_back(resolve_path(files, folder).path, what);
    }
    const std::string search_path = variable(places.environment, "PATH");
    for (const std::string_view entry : split(search_path, ':')) {
      if (entry.starts_with('/')) programs_.emplace_back(resolve_path(files, entry).path, "is on PATH");
    }
  }

  void check(const FileSettings& settings) {
    std::set<std::string> kept;
    for (const PathRule& rule : policy_.rules()) {
      if (rule.rule->key.empty() || rule.rule->origin.layer == Layer::kDefaults) continue;
      kept.insert(rule.rule->str());
      if (rule.rule->key == "filesystem.allow_write") check_write_grant(rule);
      if (rule.effect == PathEffect::kAllowRead) check_read_grant(rule);
      if (rule.effect == PathEffect::kDenyWrite) check_write_deny(rule);
      if (rule.effect == PathEffect::kDenyRead) check_read_deny(rule);
    }
    // One such rule costs as much as many.
    if (!slow_.empty()) {
      findings_.add("slow-path", *slow_.front(),
                    cat(slow_.size() > 1 ? cat("and ", slow_.size() - 1, " more ") : "",
                        "can match in any folder, so the supervisor has to perform every write, which is slower, and "
                        "the namespaces engine (WSL2) refuses to run; name the folders if you can"));
    }
    for (const Rules* grants : {&settings.allow_write, &settings.allow_read}) {
      for (const Rule& grant : *grants) {
        if (grant.origin.layer == Layer::kDefaults || kept.contains(grant.str())) continue;
        findings_.add(
            "ineffective-rule", grant,
            "leads through a symlink that a command could have made, so it is ignored; name the link's target");
      }
    }
  }

 private:
  std::string shown(std::string_view path) const {
    return printable(is_within(path, places_.home) ? cat("~/", relative_to(path, places_.home)) : std::string(path));
  }

  static bool covers_all(const PathRule& deny, const PathPattern& grant) {
    const auto spares_some = [&](const PathPattern& except) { return except.covers(grant.base()); };
    const bool is_same = deny.pattern.base() == grant.base() && deny.pattern.glob() == grant.glob();
    return (is_same || deny.pattern.covers(grant.base())) && std::ranges::none_of(deny.exceptions, spares_some);
  }

  /// The rule that hides all that `pattern` matches, or null.
  const PathRule* hiding(const PathPattern& pattern) const {
    const Verdict verdict = policy_.read(pattern.base());
    if (verdict.allowed()) return nullptr;
    const PathRule* found = nullptr;
    for (const PathRule& rule : policy_.rules()) {
      if (rule.effect == PathEffect::kDenyRead && rule.rule->str() == verdict.rule) found = &rule;
      const bool opens_part = rule.effect == PathEffect::kAllowRead && rule.rule->origin.layer != Layer::kDefaults &&
                              is_within(rule.pattern.base(), pattern.base()) &&
                              (!rule.pattern.is_literal() || rule.pattern.base() != pattern.base());
      if (opens_part) return nullptr;
    }
    return found;
  }

  void check_write_grant(const PathRule& grant) {
    const PathPattern& pattern = grant.pattern;
    for (const PathRule& deny : policy_.rules()) {
      const bool denies = deny.effect == PathEffect::kProtect || deny.effect == PathEffect::kDenyWrite;
      if (denies && covers_all(deny, pattern)) return findings_.add_shadowed(*grant.rule, *deny.rule);
    }
    if (const PathRule* deny = hiding(pattern)) return findings_.add_shadowed(*grant.rule, *deny->rule);
    // The workspace is writable anyway.
    const bool is_relative = !grant.rule->text.starts_with('/') && !grant.rule->text.starts_with('~');
    if (is_within(pattern.base(), places_.workspace) && (is_relative || !is_within(places_.home, places_.workspace))) {
      return;
    }
    if (pattern.covers(join_path(places_.home, ".any-name"))) {
      return findings_.add("writable-home", *grant.rule,
                           "makes the whole home folder writable, with programs and settings that run outside the "
                           "sandbox; name the folders that commands need");
    }
    for (const auto& [folder, what] : programs_) {
      const std::string program = parent_of(pattern.base()) == folder ? pattern.base() : join_path(folder, "any-name");
      if (!pattern.covers(program) || !policy_.write(program).allowed()) continue;
      return findings_.add("writable-programs", *grant.rule,
                           cat("lets commands write to ", shown(folder), ", which ", what,
                               ", so their code would run outside the sandbox; grant a narrower folder, or add that "
                               "one to filesystem.deny_write"));
    }
  }

  void check_read_grant(const PathRule& grant) {
    const PathPattern& pattern = grant.pattern;
    if (const PathRule* deny = pattern.is_literal() ? hiding(pattern) : nullptr) {
      return findings_.add_shadowed(*grant.rule, *deny->rule);
    }
    bool reopens_some = false;
    for (const PathRule& deny : policy_.rules()) {
      if (deny.effect != PathEffect::kDenyRead) continue;
      const std::string& store = deny.pattern.base();
      const bool is_inside = deny.pattern.covers(pattern.base());
      reopens_some |= is_inside || (!pattern.is_literal() &&
                                    (deny.pattern.reaches_beneath(pattern.base()) || is_within(store, pattern.base())));
      // On another machine the workspace may well be in the home folder.
      reopens_some |= pattern.base() == places_.workspace && deny.pattern.covers(places_.home);
      if (deny.rule->origin.layer != Layer::kDefaults) continue;
      if (is_inside ? !is_harmless(pattern) : pattern.covers(store) && policy_.read(store).allowed()) {
        return findings_.add(
            "exposed-credentials", *grant.rule,
            cat("lets commands read ", is_inside && pattern.base() != store ? "part of " : "", shown(store),
                ", which holds credentials; name only files without secrets, or use a "
                "[[credential]]"));
      }
    }
    if (reopens_some) return;
    findings_.add("ineffective-rule", *grant.rule,
                  "reopens nothing: no deny_read hides it, and it does not lift a more specific one; remove it");
  }

  bool is_harmless(const PathPattern& pattern) const {
    return std::ranges::any_of(kHarmlessInStores, [&](std::string_view harmless) {
      return PathPattern(places_.home, harmless).covers(pattern.str());
    });
  }

  void check_write_deny(const PathRule& deny) {
    const PathPattern& pattern = deny.pattern;
    if (pattern.is_literal()) return;
    const auto is_root = [](const PathRule& rule) { return rule.effect == PathEffect::kAllowWrite; };
    if (pattern.floats_beneath(places_.workspace)) return slow_.push_back(&*deny.rule);
    if (std::ranges::any_of(policy_.rules(), [&](const PathRule& rule) {
          return is_root(rule) && (rule.pattern.covers(pattern.base()) || pattern.reaches_beneath(rule.pattern.base()));
        })) {
      findings_.add("engine-limit", *deny.rule,
                    "has a wildcard, so the namespaces engine (WSL2) refuses to run; name the paths if you need it");
    }
  }

  void check_read_deny(const PathRule& deny) {
    if (deny.pattern.is_literal() && deny.pattern.base() == "/") {
      findings_.add("cannot-run", *deny.rule, "hides every program, so nothing can start; name the folders to hide");
    } else if (deny.pattern.covers(places_.workspace) && !policy_.read(places_.workspace).allowed()) {
      findings_.add("cannot-run", *deny.rule,
                    R"(hides the workspace, so nothing can start there; narrow it, or add allow_read = ["."])");
    }
  }

  const FilePolicy& policy_;
  const Places& places_;
  Findings& findings_;
  std::vector<std::pair<std::string, std::string_view>> programs_;
  std::vector<const Rule*> slow_;
};

}  // namespace

void lint_paths(Settings settings, const Places& places, const FileView& files, Findings& findings) {
  const Rule* written = nullptr;
  FileSettings& filesystem = settings.filesystem;
  for (Rules* rules :
       {&filesystem.deny_read, &filesystem.allow_read, &filesystem.deny_write, &filesystem.allow_write}) {
    for (Rule& rule : *rules) {
      rule.is_searched_for = false;  // No finding depends on the matches, and an editor asks at every keystroke.
      if (rule.origin.layer != Layer::kDefaults) written = &rule;
    }
  }
  if (written == nullptr) return;
  try {
    const FilePolicy policy = build_file_policy(settings, places, files);
    PathLinter(policy, places, files, findings).check(filesystem);
  } catch (const Error& error) {
    findings.add("cannot-run", *written, cat("cannot be judged here: ", printable(error.what())));
  }
}

}  // namespace policyc
