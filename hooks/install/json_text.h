// Edits a JSON settings file as text, so that its comments, order, spacing and line ends stay as the user left them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/sources/document.h"

namespace policyc {

class JsonText {
 public:
  using Path = std::vector<std::string>;  ///< Keys, from the top.

  /// Starts from `{}` if the file is absent or blank. Throws, with file and line, if it is not a JSON object in UTF-8.
  explicit JsonText(std::string file);

  const std::string& text() const { return text_; }
  /// The value at `path`, if there is one.
  std::optional<Node> get(const Path& path) const;

  /// `value` is JSON, on one line or several. Missing objects on the way are made.
  void set(const Path& path, std::string_view value);
  /// Adds to a list, which is made if it is missing.
  void append(const Path& path, std::string_view value);
  /// These two also remove the objects and the list that they leave empty.
  void remove(const Path& path);
  void remove_items(const Path& path, const std::function<bool(const Node&)>& unwanted);

 private:
  struct Span {
    size_t begin;  ///< Of the key, for a member.
    size_t value;
    size_t end;
  };

  size_t skip_blank(size_t at) const;
  size_t end_of_value(size_t at) const;
  std::vector<Span> children_of(const Span& container) const;
  Span locate(const Path& path) const;
  void insert_into(const Span& container, std::string_view item);
  void erase_from(const Span& container, size_t index);
  void remove_if_empty(const Path& path);
  std::string indent_at(size_t at) const;
  std::string indented(std::string_view value, const std::string& indent) const;

  std::string file_;
  std::string text_;
  std::string line_end_;
};

}  // namespace policyc
