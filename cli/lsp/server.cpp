// The protocol's lifecycle, the open documents, and one handler for each method.
#include <algorithm>
#include <map>
#include <utility>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "cli/lsp/assist.h"
#include "cli/lsp/channel.h"
#include "cli/lsp/diagnostics.h"
#include "cli/lsp/lsp.h"
#include "compiler/sources/foreign/formats.h"

namespace policyc {
namespace lsp {
namespace {

constexpr size_t kMaxOpenDocuments = 256;

struct OpenDocument {
  std::string path;
  std::string real_path;
  bool json = false;
  Json version;
  Buffer buffer;
  Diagnosis diagnosis;
  bool is_stale = true;
};

Json range_json(const Buffer& buffer, Span span) {
  const auto position = [&](size_t offset) {
    const EditorPosition at = buffer.position_of(offset);
    return Json{{"line", at.line}, {"character", at.character}};
  };
  return {{"start", position(span.begin)}, {"end", position(span.end)}};
}

size_t offset_from(const Buffer& buffer, const Json& position) {
  const auto count = [&](const char* name) {
    const Json& value = position.at(name);
    if (!value.is_number_unsigned()) throw RpcError(RpcCode::kInvalidParams, cat(name, " must be a number from 0"));
    return value.get<size_t>();
  };
  return buffer.offset_of(EditorPosition{count("line"), count("character")});
}

Span span_from(const Buffer& buffer, const Json& range) {
  const size_t begin = offset_from(buffer, range.at("start"));
  return {begin, std::max(begin, offset_from(buffer, range.at("end")))};
}

Json diagnostic_json(const Buffer& buffer, const Diagnostic& diagnostic) {
  return {{"range", range_json(buffer, diagnostic.span)},
          {"severity", static_cast<int>(diagnostic.level) + 1},  // Error, warning, information.
          {"source", "policyc"},
          {"code", diagnostic.code},
          {"message", diagnostic.message}};
}

Json markdown_json(const std::string& text) { return {{"kind", "markdown"}, {"value", text}}; }

std::string uri_in(const Json& params) { return params.at("textDocument").at("uri").get<std::string>(); }

void publish_diagnostics(Json params) {
  Channel::send({{"method", "textDocument/publishDiagnostics"}, {"params", std::move(params)}});
}

class LanguageServer {
 public:
  int serve() {
    while (phase_ != Phase::kExited) {
      // Keystrokes that have queued up are judged once.
      if (!channel_.has_input()) publish_stale();
      try {
        const std::optional<Json> message = channel_.receive();
        if (!message) break;
        dispatch(*message);
      } catch (const RpcError& error) {
        Channel::send_error(nullptr, error.code(), error.what());
      } catch (const FramingError& error) {
        tell(cat("lsp: ", error.what(), "; this command is for an editor to start"));
        Channel::send_error(nullptr, RpcCode::kParseError, error.what());
        return 1;
      }
    }
    return was_shut_down_ ? 0 : 1;
  }

 private:
  enum class Phase : uint8_t { kNew, kRunning, kShutDown, kExited };

  void dispatch(const Json& message) {
    if (!message.is_object()) throw RpcError(RpcCode::kInvalidRequest, "a message must be an object");
    if (message.contains("result") || message.contains("error")) return;  // Answering an answer could loop.
    const Json id = message.value("id", Json());
    if (message.contains("id") && !id.is_string() && !id.is_number_integer()) {
      throw RpcError(RpcCode::kInvalidRequest, "an id must be an integer or a string");
    }
    const Json method = message.value("method", Json());
    if (!method.is_string() || message.value("jsonrpc", Json()) != "2.0") {
      return Channel::send_error(id, RpcCode::kInvalidRequest, R"(a message needs "jsonrpc": "2.0" and a method)");
    }
    const auto refuse = [&](RpcCode code, const char* reason) {
      if (id.is_null()) return tell(cat("lsp: ignored a notification: ", printable(reason)));
      Channel::send_error(id, code, reason);
    };
    try {
      const Json params = message.value("params", Json::object());
      if (id.is_null()) return notice(method.get<std::string>(), params);
      Json result = answer(method.get<std::string>(), params);
      Channel::send({{"id", id}, {"result", std::move(result)}});
    } catch (const RpcError& error) {
      refuse(error.code(), error.what());
    } catch (const Json::exception& error) {
      refuse(RpcCode::kInvalidParams, error.what());
    } catch (const std::exception& error) {
      refuse(RpcCode::kInternalError, error.what());
    }
  }

  Json answer(const std::string& method, const Json& params) {
    if (phase_ == Phase::kShutDown) throw RpcError(RpcCode::kInvalidRequest, "the server has been shut down");
    if (method == "initialize") return initialize();
    if (phase_ == Phase::kNew) throw RpcError(RpcCode::kNotInitialized, "send initialize first");
    publish_stale();
    if (method == "textDocument/completion") return completion(params);
    if (method == "textDocument/hover") return hover(params);
    if (method == "textDocument/codeAction") return quick_fixes(params);
    if (method != "shutdown") throw RpcError(RpcCode::kMethodNotFound, "policyc does not have this method");
    phase_ = Phase::kShutDown;
    was_shut_down_ = true;
    return nullptr;
  }

  void notice(const std::string& method, const Json& params) {
    if (method == "exit") phase_ = Phase::kExited;
    if (phase_ != Phase::kRunning) return;
    if (method == "textDocument/didOpen") return open_document(params);
    if (method == "textDocument/didChange") return change_document(params);
    if (method == "textDocument/didClose") return close_document(params);
    if (method == "textDocument/didSave" || method == "workspace/didChangeWatchedFiles") {
      for (auto& [uri, document] : documents_) document.is_stale = true;
    }
  }

  Json initialize() {
    if (phase_ != Phase::kNew) throw RpcError(RpcCode::kInvalidRequest, "initialize was sent already");
    phase_ = Phase::kRunning;
    // Whole texts, so that a message that had to be refused is made good by the next.
    Json result = Json::parse(R"({"capabilities": {
      "positionEncoding": "utf-16",
      "textDocumentSync": {"openClose": true, "change": 1, "save": {"includeText": false}},
      "completionProvider": {"triggerCharacters": ["[", ".", "\""]},
      "hoverProvider": true,
      "codeActionProvider": {"codeActionKinds": ["quickfix"]}}})");
    result["serverInfo"] = {{"name", "policyc"}, {"version", POLICYC_VERSION}};
    return result;
  }

  void open_document(const Json& params) {
    const std::string uri = uri_in(params);
    const Json& item = params.at("textDocument");
    if (documents_.size() >= kMaxOpenDocuments && !documents_.contains(uri)) {
      throw Error(cat("at most ", kMaxOpenDocuments, " documents can be open; close some"));
    }
    // A document that is not a file, such as a new tab, stands in a folder where `extends` finds nothing.
    const bool is_json_language = item.value("languageId", "").starts_with("json");
    const std::string path = path_from_uri(uri).value_or(
        cat("/nonexistent/", ++documents_opened_, is_json_language ? "/untitled.json" : "/untitled.toml"));
    const OpenDocument& document =
        documents_[uri] = {.path = path,
                           .real_path = resolve_path(disk(), path).path,
                           .json = path.ends_with(".json") || (is_json_language && !path.ends_with(".toml")),
                           .version = item.value("version", Json()),
                           .buffer = Buffer(item.at("text").get<std::string>())};
    mark_readers_stale(document.real_path);
  }

  void change_document(const Json& params) {
    OpenDocument& document = document_in(params);
    document.is_stale = true;
    mark_readers_stale(document.real_path);
    document.version = params.at("textDocument").value("version", Json());
    for (const Json& change : params.at("contentChanges")) {
      if (!change.value("range", Json()).is_null()) throw Error("a change must be the whole text");
      document.buffer = Buffer(change.at("text").get<std::string>());
    }
  }

  void close_document(const Json& params) {
    mark_readers_stale(document_in(params).real_path);
    documents_.erase(uri_in(params));
    publish_diagnostics({{"uri", uri_in(params)}, {"diagnostics", Json::array()}});
  }

  OpenDocument& document_in(const Json& params) {
    const auto found = documents_.find(uri_in(params));
    if (found == documents_.end()) throw RpcError(RpcCode::kInvalidParams, "the document is not open");
    return found->second;
  }

  void mark_readers_stale(const std::string& real_path) {
    for (auto& [uri, document] : documents_) {
      document.is_stale |= std::ranges::count(document.diagnosis.files, real_path) > 0;
    }
  }

  void publish_stale() {
    for (auto& [uri, document] : documents_) {
      if (!std::exchange(document.is_stale, false)) continue;
      UnsavedTexts unsaved{{document.real_path, document.buffer.text()}};
      for (const auto& other : documents_) unsaved.emplace(other.second.real_path, other.second.buffer.text());
      try {
        document.diagnosis = diagnose(document.path, document.buffer, unsaved);
      } catch (const std::exception& error) {
        document.diagnosis = {{{document.buffer.line(0), FindingLevel::kError, "not-checked",
                                cat("policyc cannot check this file: ", printable(error.what()))}}};
      }
      Json params{{"uri", uri}, {"diagnostics", Json::array()}};
      if (document.version.is_number_integer()) params["version"] = document.version;
      for (const Diagnostic& diagnostic : document.diagnosis.diagnostics) {
        params["diagnostics"].push_back(diagnostic_json(document.buffer, diagnostic));
      }
      publish_diagnostics(std::move(params));
    }
  }

  /// Nothing unless the document is a policy of ours: other tools' keys are for their own schemas to describe.
  static std::optional<Cursor> cursor_in(const OpenDocument& document, const Json& params) {
    const std::string& text = document.buffer.text();
    const size_t offset = offset_from(document.buffer, params.at("position"));
    if (text.size() > kMaxDocumentBytes || is_agent_settings_path(document.path)) return std::nullopt;
    if (find_foreign_format(text, document.path)) return std::nullopt;
    return Cursor{text, offset, document.json, document.path == kAdministratorFile};
  }

  Json completion(const Json& params) {
    const OpenDocument& document = document_in(params);
    Json items = Json::array();
    const std::optional<Cursor> cursor = cursor_in(document, params);
    if (!cursor) return items;
    const std::vector<Completion> offers = complete_at(*cursor);
    if (offers.empty()) return items;
    const Json range = range_json(document.buffer, offers.front().span);
    for (const Completion& offer : offers) {
      Json item{{"label", offer.label},
                {"kind", static_cast<int>(offer.kind)},
                {"sortText", cat(offer.label.starts_with('[') ? 20'000 : 10'000 + items.size(), offer.label)},
                {"textEdit", {{"range", range}, {"newText", offer.text}}}};
      // Editors match what was typed against this, and nobody has to type the brackets of a header.
      if (offer.label.starts_with('[')) item["filterText"] = offer.label.substr(offer.label.find_first_not_of('['));
      if (!offer.detail.empty()) item["detail"] = offer.detail;
      if (!offer.documentation.empty()) item["documentation"] = markdown_json(offer.documentation);
      items.push_back(std::move(item));
    }
    return items;
  }

  Json hover(const Json& params) {
    const OpenDocument& document = document_in(params);
    const std::optional<Cursor> cursor = cursor_in(document, params);
    const std::optional<Hover> found = cursor ? hover_at(*cursor) : std::nullopt;
    if (!found) return nullptr;
    return {{"contents", markdown_json(found->documentation)}, {"range", range_json(document.buffer, found->span)}};
  }

  Json quick_fixes(const Json& params) {
    const OpenDocument& document = document_in(params);
    const Buffer& buffer = document.buffer;
    // By whole lines, since Neovim asks for the cursor's place and shows a diagnostic for its line.
    const Span asked = span_from(buffer, params.at("range"));
    const size_t begin = buffer.line(buffer.position_of(asked.begin).line).begin;
    const size_t end = buffer.line(buffer.position_of(asked.end).line).end;
    Json actions = Json::array();
    for (const Diagnostic& diagnostic : document.diagnosis.diagnostics) {
      if (!diagnostic.replacement || diagnostic.span.end < begin || diagnostic.span.begin > end) continue;
      Json action{{"title", cat("Change to ", printable(*diagnostic.replacement))},
                  {"kind", "quickfix"},
                  {"isPreferred", true}};
      action["diagnostics"].push_back(diagnostic_json(buffer, diagnostic));
      action["edit"]["changes"][uri_in(params)].push_back(
          Json{{"range", range_json(buffer, diagnostic.span)}, {"newText", *diagnostic.replacement}});
      actions.push_back(std::move(action));
    }
    return actions;
  }

  Channel channel_;
  Phase phase_ = Phase::kNew;
  bool was_shut_down_ = false;
  size_t documents_opened_ = 0;
  std::map<std::string, OpenDocument> documents_;  ///< By URI.
};

}  // namespace
}  // namespace lsp

int lsp_command() { return lsp::LanguageServer().serve(); }

}  // namespace policyc
