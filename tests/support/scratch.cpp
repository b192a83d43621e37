#include "tests/support/scratch.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "base/file_view.h"
#include "base/files.h"
#include "base/paths.h"

namespace policyc::test {
namespace {

void remove_tree(const std::string& path) {
  if (const auto type = disk().type_of(path); type && *type == FileType::kFolder) {
    chmod(path.c_str(), 0700);
    if (const auto entries = disk().list(path)) {
      for (const FolderEntry& entry : *entries) remove_tree(join_path(path, entry.name));
    }
  }
  std::error_code ignored;
  std::filesystem::remove(path, ignored);
}

}  // namespace

std::string source_path(std::string_view relative) { return join_path(POLICYC_SOURCE_DIR, relative); }

std::string build_path(std::string_view relative) { return join_path(POLICYC_BINARY_DIR, relative); }

std::string shared_path(std::string_view relative) { return join_path(source_path("../shared"), relative); }

// Not in /tmp, where the sandbox has rules of its own.
Scratch::Scratch()
    : root_(std::filesystem::canonical(access("/var/tmp", W_OK) == 0 ? "/var/tmp"
                                                                     : std::filesystem::temp_directory_path()) /
            "pct.XXXXXX") {
  if (mkdtemp(root_.data()) == nullptr) fail_to("make a scratch folder");
}

Scratch::~Scratch() { remove_tree(root_); }

std::string Scratch::path(std::string_view relative) const { return join_path(root_, relative); }

std::string Scratch::write(std::string_view relative, std::string_view content) const {
  std::string file = path(relative);
  make_folders(std::string(parent_of(file)), 0755);
  if (!(std::ofstream(file) << content)) fail_to("write " + file);
  return file;
}

std::string Scratch::read(std::string_view relative) const {
  const Result<std::string> content = read_file(path(relative), 1 << 28);
  return content ? *content : "<absent>";
}

bool Scratch::exists(std::string_view relative) const { return static_cast<bool>(disk().type_of(path(relative))); }

}  // namespace policyc::test
