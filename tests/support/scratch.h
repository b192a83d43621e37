// A scratch folder that is removed with its owner, and the paths of the checkout and the build.
#pragma once

#include <string>
#include <string_view>

namespace policyc::test {

std::string source_path(std::string_view relative);
std::string build_path(std::string_view relative);
/// A file of the material that lies beside the checkout, in ../shared. It may be absent.
std::string shared_path(std::string_view relative);

class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  std::string path(std::string_view relative = {}) const;
  /// Writes a file, making its folders, and returns its path.
  std::string write(std::string_view relative, std::string_view content) const;
  /// The content of a file, or "<absent>".
  std::string read(std::string_view relative) const;
  /// Whether there is an entry of any kind, a dangling link included.
  bool exists(std::string_view relative) const;

 private:
  std::string root_;
};

}  // namespace policyc::test
