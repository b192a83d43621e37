// Reads a file of cases, one JSON object on each line.
#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "compiler/sources/document.h"

namespace policyc::test {

/// Nothing if the file is absent.
inline std::vector<Node> read_json_lines(const std::string& path) {
  const Result<std::string> text = read_file(path, size_t{16} << 20);
  std::vector<Node> rows;
  if (!text) return rows;
  for (const std::string_view line : split(*text, '\n')) rows.push_back(parse_json(line, path));
  return rows;
}

}  // namespace policyc::test
