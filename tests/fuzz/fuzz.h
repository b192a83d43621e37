// The fuzz targets, and what they share. A target takes any bytes, and aborts if a property does not hold for them. It
// makes no connection, runs no command, and writes only to its scratch folder.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace policyc::fuzz {

using Target = void (*)(std::string_view input);

void fuzz_dns(std::string_view input);
void fuzz_git(std::string_view input);
void fuzz_glob(std::string_view input);
void fuzz_hook(std::string_view input);
void fuzz_host(std::string_view input);
void fuzz_http(std::string_view input);
void fuzz_lsp(std::string_view input);
void fuzz_rules(std::string_view input);
void fuzz_shell(std::string_view input);
void fuzz_socks(std::string_view input);
void fuzz_tls(std::string_view input);
void fuzz_vm(std::string_view input);

void require(bool holds, const char* property);
/// For text that is promised to be safe to print. It may have several lines.
void require_printable(std::string_view text);

/// Removes the first byte, and makes it a number below `count`. "0" gives 0, "1" gives 1, and so on.
size_t take_choice(std::string_view& input, size_t count);
/// Removes the first line, and returns it without its end.
std::string_view take_line(std::string_view& input);

}  // namespace policyc::fuzz
