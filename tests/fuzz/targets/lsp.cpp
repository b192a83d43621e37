// A choice, then either all that an editor sends, messages one to a line, or a document with "|" at the cursor.
#include "cli/lsp/lsp.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "cli/lsp/buffer.h"
#include "cli/lsp/channel.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

namespace policyc::fuzz {
namespace {

using lsp::Json;

constexpr std::string_view kDocumentNames[] = {"policyc.toml", "policyc.json", ".claude/settings.json",
                                               ".codex/rules/a.rules"};

/// While this lives, one of the standard streams is `file`.
class Redirected {
 public:
  Redirected(int stream, const UniqueFd& file) : stream_(stream), saved_(fcntl(stream, F_DUPFD_CLOEXEC, 3)) {
    must(dup2(file.get(), stream), "redirect a stream");
  }
  ~Redirected() { dup2(saved_.get(), stream_); }
  Redirected(const Redirected&) = delete;
  Redirected& operator=(const Redirected&) = delete;

 private:
  int stream_;
  UniqueFd saved_;
};

std::string framed(std::string_view body) { return cat("Content-Length: ", body.size(), "\r\n\r\n", body); }

std::string framed_call(std::string_view method, Json params, bool is_request = true) {
  Json message = {{"jsonrpc", "2.0"}, {"method", method}, {"params", std::move(params)}};
  if (is_request) message["id"] = 1;
  return framed(message.dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::vector<Json> converse(std::string_view sent) {
  const UniqueFd output = memory_file();
  {
    const Redirected from(STDIN_FILENO, memory_file(sent));
    const Redirected to(STDOUT_FILENO, output);
    lsp_command();
  }
  const std::string written = content_of(output);
  std::vector<Json> messages;
  for (std::string_view rest = written; !rest.empty();) {
    constexpr std::string_view kName = "Content-Length: ";
    const std::string_view header = take_line(rest);
    require(header.starts_with(kName) && take_line(rest) == "\r", "a message has a header");
    const size_t size = std::stoul(std::string(header.substr(kName.size())));
    require(size <= rest.size(), "a message is whole");
    require(messages.emplace_back(Json::parse(rest.substr(0, size), nullptr, false)).is_object(), "a message is JSON");
    rest.remove_prefix(size);
  }
  return messages;
}

void check_range(const Json& range, const lsp::Buffer& buffer) {
  const auto offset_of = [&](const Json& place) {
    const lsp::EditorPosition given{place.at("line").get<size_t>(), place.at("character").get<size_t>()};
    const size_t offset = buffer.offset_of(given);
    const lsp::EditorPosition found = buffer.position_of(offset);
    require(found.line == given.line && found.character == given.character, "a position is in the document");
    return offset;
  };
  require(offset_of(range.at("start")) <= offset_of(range.at("end")), "a range runs forwards");
}

void check_document_answer(const Json& answer, const lsp::Buffer& buffer) {
  if (!answer.is_structured()) return;
  if (answer.contains("range")) check_range(answer["range"], buffer);
  if (answer.contains("severity")) {
    require(answer.at("code") != "not-checked", "every document can be checked");
    require_printable(answer.at("message").get<std::string>());
  }
  for (const Json& part : answer) check_document_answer(part, buffer);
}

void check_document(std::string_view name, std::string_view input) {
  // An editor sends only valid UTF-8.
  auto text = Json::parse(Json(input).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
  const size_t cursor = std::min(text.find('|'), text.size());
  const lsp::Buffer buffer(text.erase(cursor, 1));
  const lsp::EditorPosition at = buffer.position_of(cursor);
  const Json position = {{"line", at.line}, {"character", at.character}};
  const Json document = {{"uri", cat("file://", sample_places().workspace, '/', name)}};
  Json opened = document;
  opened["text"] = text;

  const Json there = {
      {"textDocument", document}, {"position", position}, {"range", {{"start", position}, {"end", position}}}};
  const std::vector<Json> answers = converse(cat(
      framed_call("initialize", Json::object()), framed_call("textDocument/didOpen", {{"textDocument", opened}}, false),
      framed_call("textDocument/completion", there), framed_call("textDocument/hover", there),
      framed_call("textDocument/codeAction", there)));
  require(answers.size() == 5, "each request is answered, and the diagnostics are published");
  for (const Json& answer : answers) {
    require(!answer.contains("error"), "a valid request succeeds");
    check_document_answer(answer, buffer);
  }
}

}  // namespace

void fuzz_lsp(std::string_view input) {
  [[maybe_unused]] static const int has_home = setenv("HOME", sample_places().home.c_str(), 1);
  const ReplacedDisk replaced(sample_files());
  const size_t kind = take_choice(input, 2 + std::size(kDocumentNames));
  if (kind >= 2) return check_document(kDocumentNames[kind - 2], input);
  std::string sent(kind == 0 ? input : "");
  while (kind == 1 && !input.empty()) sent += framed(take_line(input));
  converse(sent);
}

}  // namespace policyc::fuzz
