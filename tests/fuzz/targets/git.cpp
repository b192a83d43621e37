// A choice, then a git config, an index, or one of a repository's files as the search for protected paths reads it.
#include "base/paths.h"
#include "base/text.h"
#include "compiler/policy/git_config.h"
#include "compiler/policy/git_filter.h"
#include "compiler/sources/file_rules.h"
#include "compiler/sources/git_index.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

namespace policyc::fuzz {
namespace {

constexpr std::string_view kRepositoryFiles[] = {".git/config", ".git/index", ".git/commondir", ".gitmodules",
                                                 "src/.git"};
/// Parts a split index from the shared one that it names.
constexpr std::string_view kSharedIndexMark = "SHARED";

void check_git_config(std::string_view text) {
  const WorkTreeCheck work_tree = [](const std::string& value) { return value == ".."; };
  const GitConfig config = parse_git_config(text);
  const bool is_valid = config.bad_line == 0 && text.find('\0') == std::string_view::npos;
  require(git_config_objection(text, text, work_tree).has_value() != is_valid, "a valid config may replace itself");

  const std::string harmless = harmless_git_config(text, work_tree);
  require(!git_config_objection("", harmless, work_tree), "the harmless part of a config may be written");
  require(harmless_git_config(harmless, work_tree) == harmless, "the harmless part parses back to the same entries");
  if (const std::optional<std::string> objection = git_config_objection("", text, work_tree)) {
    return require_printable(*objection);
  }
  require(parse_git_config(harmless).entries.size() == config.entries.size(), "an accepted config is all harmless");
}

/// Has a shared index of whatever name is asked for.
class IndexFiles final : public FileView {
 public:
  explicit IndexFiles(std::string_view bytes) : index_(bytes.substr(0, bytes.find(kSharedIndexMark))) {
    if (index_.size() < bytes.size()) shared_ = bytes.substr(index_.size() + kSharedIndexMark.size());
  }

  Result<FileType> type_of(const std::string& /*path*/) const override { return FileType::kFile; }
  Result<std::vector<FolderEntry>> list(const std::string& /*folder*/) const override { return Errno{ENOTDIR}; }
  Result<std::string> read_link(const std::string& /*path*/) const override { return Errno{EINVAL}; }
  Result<std::string> read(const std::string& path, size_t /*limit*/) const override {
    require(parent_of(path) == "/git", "an index names no file outside its folder");
    return std::string(name_of(path) == "index" ? index_ : shared_);
  }

 private:
  std::string_view index_;
  std::string_view shared_;
};

void check_git_index(std::string_view bytes) {
  for (const std::string& link : read_gitlinks_of_any_hash(IndexFiles(bytes), "/git", true)) {
    require(link.find('\0') == std::string::npos, "a gitlink is a path");
  }
}

void check_repository_file(std::string_view input) {
  const Places& places = sample_places();
  const std::string_view name = kRepositoryFiles[take_choice(input, std::size(kRepositoryFiles))];
  test::FakeFiles files = sample_files();
  files.file(join_path(places.workspace, name), std::string(input));
  try {
    const FilePolicy policy = build_file_policy(sample_policy().settings, places, files);
    for (const char* path : {".git/hooks/pre-commit", ".git/config", "../.bashrc"}) {
      require(!policy.write(clean_path(join_path(places.workspace, path))).allowed(), "a protected path stays so");
    }
  } catch (const Error& error) {
    require_printable(error.what());
  }
}

}  // namespace

void fuzz_git(std::string_view input) {
  const size_t kind = take_choice(input, 16);  // The last is a hundred times slower than the others.
  if (kind == 2) return check_repository_file(input);
  kind % 2 == 0 ? check_git_config(input) : check_git_index(input);
}

}  // namespace policyc::fuzz
