#include "hooks/harness/gemini_tools.h"

#include <algorithm>
#include <cctype>

#include "base/file_view.h"
#include "base/paths.h"
#include "base/text.h"
#include "compiler/sources/source_text.h"
#include "hooks/harness/event_fields.h"
#include "hooks/harness/gemini_files.h"
#include "hooks/harness/gemini_instructions.h"
#include "hooks/harness/gemini_patterns.h"
#include "hooks/harness/unicode_spaces.h"
#include "hooks/install/node_paths.h"
#include "hooks/judge_wording.h"

namespace policyc {
namespace {

constexpr GeminiTool kGeminiTools[] = {
    {"read_file", ToolAction::kRead, "file_path"},
    {"read_many_files", ToolAction::kSearch, nullptr, "include"},
    {"list_directory", ToolAction::kList, "dir_path"},
    {"glob", ToolAction::kList, "dir_path", "pattern"},
    {"grep_search", ToolAction::kSearch, "dir_path", "include_pattern"},
    {"search_file_content", ToolAction::kSearch, "dir_path", "include_pattern"},
    {"write_file", ToolAction::kWrite, "file_path"},
    {"replace", ToolAction::kWrite, "file_path"},
    {"web_fetch", ToolAction::kFetch},
};

bool has_percent_escape(std::string_view path) {
  const auto is_digit = [&](size_t at) {
    return at < path.size() && std::isxdigit(static_cast<unsigned char>(path[at])) != 0;
  };
  for (size_t at = path.find('%'); at != std::string_view::npos; at = path.find('%', at + 1)) {
    if (is_digit(at + 1) && is_digit(at + 2)) return true;
  }
  return false;
}

/// Gemini searches with ripgrep, git, grep or its own code, which agree only on a glob that selects by an ending in
/// lower case. Any other counts as none.
std::string certain_glob(const std::string& glob) {
  const std::string ending = glob.substr(glob.rfind('/') + 1);
  const bool is_certain = ending.starts_with("*.") && ending.find('*', 1) == std::string::npos &&
                          glob.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789*./_-{,}") == std::string::npos &&
                          glob.find_first_of("{,}") >= glob.size() - ending.size();
  return is_certain ? ending : "";
}

/// Gemini takes every word of the prompt that has "://". The whole word is judged, so one that is no URL is denied.
std::vector<std::string> urls_in_prompt(const std::string& prompt) {
  constexpr std::string_view kSpaces = " \t\n\v\f\r";
  std::vector<std::string> urls;
  for (size_t at = prompt.find("://"); at != std::string::npos;) {
    const size_t start = prompt.find_last_of(kSpaces, at) + 1;
    const size_t end = std::min(prompt.find_first_of(kSpaces, at), prompt.size());
    const std::string& url = urls.emplace_back(prompt.substr(start, end - start));
    // Gemini also splits words at Unicode's spaces.
    if (std::ranges::any_of(url, [](char c) { return static_cast<unsigned char>(c) > '~'; })) {
      throw Error(cat("denied: write ", shown_briefly(url), " in ASCII, with percent escapes"));
    }
    at = prompt.find("://", end);
  }
  return urls;
}

GeminiToolUse judge_gemini_fetch(const PolicyView& policy, const nlohmann::json& input) {
  std::vector<std::string> urls = urls_in_prompt(text_field(input, "prompt"));
  if (std::string url = text_field(input, "url"); !url.empty()) urls.push_back(std::move(url));
  GeminiToolUse use{unjudgeable("it names no http or https URL")};
  for (const std::string& url : urls) {
    use = {judge_fetch(policy, url), url};
    if (!use.judgement.verdict.allowed()) break;
  }
  return use;
}

/// None for an edit that matches only loosely, or that a model would have to mend.
std::optional<std::string> text_after_gemini_write(const GeminiTool& tool, const nlohmann::json& input,
                                                   const std::string& path) {
  if (tool.name == "write_file") return input.value("content", "");
  const std::string from = input.value("old_string", "");
  const std::string to = input.value("new_string", "");
  if (from.empty()) return to;
  const Result<std::string> before = disk().read(path, kMaxDocumentBytes);
  if (!before || before->find(from) == std::string::npos) return std::nullopt;
  std::string after;
  size_t done = 0;
  for (size_t at = 0; (at = before->find(from, done)) != std::string::npos; done = at + from.size()) {
    after.append(*before, done, at - done).append(to);
    if (after.size() > kMaxDocumentBytes) return std::nullopt;
  }
  return after.append(*before, done);
}

std::vector<std::string> gemini_instruction_names(const GeminiFiles& files) {
  std::vector<std::string> names{"GEMINI.md"};
  for (const GeminiDocument& file : files.settings()) {
    const Node* chosen = member_at(&file.root, {"context", "fileName"});
    if (chosen == nullptr) continue;
    if (chosen->kind != Node::Kind::kList) names.push_back(chosen->text);
    for (const Node& name : chosen->children) names.push_back(name.text);
  }
  return names;
}

class GeminiPaths {
 public:
  GeminiPaths(const PolicyView& policy, const GeminiTool& tool, const std::string& folder,
              const Environment& environment)
      : policy_(policy), tool_(tool), folder_(folder), environment_(environment) {}

  GeminiToolUse judge_one(const nlohmann::json& input) const {
    const bool searches = tool_.glob_field != nullptr;
    const std::string sent = (searches ? text_field : needed_field)(input, tool_.path_field);
    const std::string glob = searches ? certain_glob(text_field(input, tool_.glob_field)) : "";
    std::string path = absolute(sent);
    if (std::string_view(tool_.path_field) != "file_path" || sent.starts_with('/')) return judge(path, glob);

    // Gemini may drop a leading "@", start from an editor's folder, or search for a file that is missing. But in plan
    // mode, which no event shows, a relative path names a plan.
    const bool may_be_plan = tool_.action == ToolAction::kWrite && sent.ends_with(".md") && !sent.starts_with('@');
    if (may_be_plan && tool_.name == "write_file") return judge(path, glob);
    const std::string plan = clean_path(join_path(variable(environment_, "GEMINI_PLANS_DIR"), sent));
    if (may_be_plan && plan.starts_with('/') && !disk().type_of(path) && disk().type_of(plan)) path = plan;
    GeminiToolUse use = judge(path, glob);
    use.new_input = input;
    use.new_input[tool_.path_field] = path;
    return use;
  }

  /// Each is a file, a folder or a glob, and all that lies beneath its plain part counts.
  GeminiToolUse judge_many(const nlohmann::json& input) const {
    GeminiToolUse use{unjudgeable("it names no files")};
    for (const std::string& pattern : input.at(tool_.glob_field).get<std::vector<std::string>>()) {
      visit_gemini_pattern(pattern, folder_, [&](const std::string& path) {
        use = judge(path, "");
        return use.judgement.verdict.allowed();
      });
      if (!use.judgement.verdict.allowed()) break;
    }
    return use;
  }

 private:
  /// Gemini drops ".." by spelling, and does not expand "~".
  std::string absolute(const std::string& sent) const {
    return sent.empty() ? folder_ : clean_path(join_path(folder_, sent));
  }

  GeminiToolUse judge(const std::string& path, const std::string& glob) const {
    // Gemini decodes percent escapes, for some tools again after it has followed links.
    if (has_percent_escape(path) || has_percent_escape(resolve_path(disk(), path).path) ||
        trimmed_as_javascript(path) != path) {
      return {unjudgeable(cat("Gemini CLI would not open ", shown_briefly(path), " as it is spelt; use the shell")),
              path};
    }
    return {judge_tool_path(policy_, tool_.action, path, glob,
                            [this](const std::string& real) { return is_models_own(real); }),
            path};
  }

  /// Gemini sends the model to these for its plans, notes, long outputs and skills.
  bool is_models_own(const std::string& path) const {
    const std::string root = gemini_user_folder(policy_.places.home, environment_);
    if (lies_in(path, root, {"tmp", "*", "*", "plans"}) || lies_in(path, root, {"tmp", "*", "memory"})) {
      return tool_.action != ToolAction::kWrite || path.ends_with(".md");
    }
    return tool_.action != ToolAction::kWrite &&
           (lies_in(path, root, {"tmp", "*", "tool-outputs"}) || lies_in(path, root, {"skills"}) ||
            lies_in(path, root, {"extensions", "*", "skills"}) || lies_in(path, root, {"GEMINI.md"}));
  }

  const PolicyView& policy_;
  const GeminiTool& tool_;
  const std::string& folder_;
  const Environment& environment_;
};

}  // namespace

const GeminiTool* find_gemini_tool(std::string_view name) {
  const GeminiTool* tool = std::ranges::find(kGeminiTools, name, &GeminiTool::name);
  return tool == std::end(kGeminiTools) ? nullptr : tool;
}

GeminiToolUse judge_gemini_tool(const PolicyView& policy, const GeminiTool& tool, const nlohmann::json& input,
                                const std::string& folder, const Environment& environment) {
  if (tool.action == ToolAction::kFetch) return judge_gemini_fetch(policy, input);
  const GeminiPaths paths(policy, tool, folder, environment);
  if (tool.path_field == nullptr) return paths.judge_many(input);
  GeminiToolUse use = paths.judge_one(input);
  if (!use.judgement.verdict.allowed() || tool.glob_field != nullptr) return use;
  const bool writes = tool.action == ToolAction::kWrite;
  const GeminiAccess access{use.target, writes,
                            writes ? text_after_gemini_write(tool, input, use.target) : std::nullopt};
  const std::vector<std::string> names = gemini_instruction_names(GeminiFiles(policy.places.home, folder, environment));
  if (std::optional<Judgement> denial = judge_gemini_instructions(policy, access, names))
    use.judgement = std::move(*denial);
  return use;
}

}  // namespace policyc
