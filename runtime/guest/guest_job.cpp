#include "runtime/guest/guest_job.h"

#include <cstring>
#include <type_traits>

#include "base/error.h"
#include "runtime/guest/link.h"
#include "runtime/proxy/byte_reader.h"

namespace policyc {
namespace {

/// Both ends are the same executable, so plain values go as they lie in memory.
template <typename T>
concept PlainJobField = std::is_trivially_copyable_v<T>;

struct JobWriter {
  std::string bytes;

  void operator()(std::string_view text) { (bytes += big_endian(text.size(), 4)) += text; }
  void operator()(const std::string& text) { (*this)(std::string_view(text)); }
  void operator()(const PlainJobField auto& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  template <typename T>
  void operator()(const std::vector<T>& list) {
    (*this)(list.size());
    for (const T& item : list) (*this)(item);
  }
  void operator()(const Environment& table) {
    (*this)(table.size());
    for (const auto& [name, value] : table) {
      (*this)(name);
      (*this)(value);
    }
  }
  void operator()(const std::optional<Rule>& rule) {
    (*this)(rule ? std::vector{rule->key, rule->text, rule->origin.str()} : std::vector<std::string>());
  }
  void operator()(const std::optional<uint32_t>& id) { (*this)(id ? std::vector{*id} : std::vector<uint32_t>()); }
};

struct JobReader {
  ByteReader bytes;

  template <typename T>
  T next() {
    T value{};
    (*this)(value);
    if (bytes.overran()) throw Error("the job is cut short");
    return value;
  }

  void operator()(std::string& text) { text = bytes.counted(4); }
  void operator()(PlainJobField auto& value) {
    bytes.take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
  }
  template <typename T>
  void operator()(std::vector<T>& list) {
    for (auto left = next<size_t>(); left > 0; --left) list.push_back(next<T>());
  }
  void operator()(Environment& table) {
    for (auto left = next<size_t>(); left > 0; --left) {
      std::string& value = table[next<std::string>()];
      value = next<std::string>();
    }
  }
  void operator()(std::optional<Rule>& rule) {
    const auto parts = next<std::vector<std::string>>();
    if (parts.size() == 3) rule = Rule{parts[0], parts[1], {.file = parts[2]}};
  }
  void operator()(std::optional<uint32_t>& id) {
    for (const uint32_t value : next<std::vector<uint32_t>>()) id = value;
  }
};

void visit_job_fields(auto& job, auto& visit) {
  const auto each = [&visit](auto&... fields) { (visit(fields), ...); };
  each(job.argv, job.environment, job.working_folder, job.umask, job.user, job.group, job.filter, job.memory,
       job.processes, job.streams, job.forwarded_ports, job.trust_folder, job.trust_files, job.extra);
}

}  // namespace

std::string encode_job(const GuestJob& job) {
  JobWriter writer;
  visit_job_fields(job, writer);
  return std::move(writer.bytes);
}

GuestJob decode_job(std::string_view bytes) {
  GuestJob job;
  JobReader reader{ByteReader(bytes)};
  visit_job_fields(job, reader);
  if (reader.bytes.overran() || reader.bytes.left() != 0 || job.argv.empty() || job.filter.empty())
    throw Error("the job is malformed");
  return job;
}

}  // namespace policyc
