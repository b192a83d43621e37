// What a hook records about a running agent, so that `exec` needs to trust neither its flags nor its environment.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/environment.h"

namespace policyc {

/// Holds the sessions and the log, and is hidden from every sandbox. It does not follow XDG_STATE_HOME, because an
/// agent need not give its hooks and its commands the same variables.
std::string agent_state_folder(std::string_view home);

class Session {
 public:
  /// The same agent session in the same folder always has the same id.
  static std::string id_for(std::string_view agent, std::string_view agents_own_id, std::string_view folder);

  /// Nothing if there is no such session. Throws if its record is damaged.
  static std::optional<Session> load(std::string_view home, std::string_view id);
  /// The first record of an id stands: if there is one already, that is returned. Also clears out long-idle sessions.
  static Session create(std::string_view home, std::string_view id, const Environment& fields);

  const std::string& id() const { return id_; }
  const Environment& fields() const { return fields_; }
  std::string field(std::string_view name) const { return variable(fields_, name); }

  /// Small values that an adapter keeps between events. `name` is the adapter's own, never the model's.
  void put(std::string_view name, std::string_view value) const;
  std::optional<std::string> get(std::string_view name) const;
  /// Gets and removes a value. Of several processes that try at once, one succeeds.
  std::optional<std::string> take(std::string_view name) const;

  /// Removes the record and all its values.
  void end() const;

 private:
  Session(std::string folder, std::string_view id) : folder_(std::move(folder)), id_(id) {}

  std::string folder_;
  std::string id_;
  Environment fields_;
};

/// Whether `text` is 32 hexadecimal digits, as session ids and tickets are.
bool is_state_id(std::string_view text);

}  // namespace policyc
