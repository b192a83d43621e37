// Starlark's values, and the machine that makes them and charges all work to one budget of steps.
#pragma once

#include <map>
#include <span>

#include "compiler/sources/starlark/parser.h"

namespace policyc::starlark {

/// A step is one node evaluated, one item copied or compared, or `kBytesPerStep` of text. So this bounds memory too.
inline constexpr size_t kMaxSteps = 1'000'000;
inline constexpr size_t kBytesPerStep = 16;
inline constexpr size_t kMaxStringBytes = 65'536;
inline constexpr size_t kMaxItems = 65'536;

struct Items;

struct Value {
  enum class Type : uint8_t { kNone, kBool, kInt, kString, kList, kTuple, kDict, kFunction };

  Type type = Type::kNone;
  union {
    int64_t number = 0;  ///< Always within 32 bits, so that no operation overflows.
    Items* items;        ///< Of a list, tuple or dict, or the defaults of a function.
  };
  std::string_view text;  ///< Of a string, or the name of a function.

  static Value boolean(bool truth) { return {.type = Type::kBool, .number = truth}; }
  bool is_sequence() const { return type == Type::kList || type == Type::kTuple; }
  bool is_collection() const { return is_sequence() || type == Type::kDict; }
  bool is_true() const;
};

using Type = Value::Type;

struct Items {
  std::pmr::vector<Value> values;  ///< For a dict, its keys.
  /// For a dict: its values, by the `repr` of their keys.
  std::pmr::map<std::string_view, Value>* members = nullptr;
  const Syntax* definition = nullptr;  ///< For a function.
  int loops = 0;                       ///< How many loops are running over it.
};

/// "a string", "a list", ...
std::string_view type_name(Type type);

class Machine {
 public:
  Arena arena{size_t{64} << 10};
  Place place;  ///< What is being evaluated.

  /// Counts one level of recursion while it lives.
  class Level {
   public:
    explicit Level(Machine& machine) : machine_(machine) {
      machine.spend(1);
      if (++machine.depth_ > kMaxDepth) machine.fail_at_limit();
    }
    ~Level() { --machine_.depth_; }
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;

   private:
    Machine& machine_;
  };

  [[noreturn]] void fail(const std::string& message) const { throw ScriptError(place, message); }
  void spend(size_t steps) {
    steps_ += steps;
    if (steps_ > kMaxSteps) fail_at_limit();
  }
  void spend_on(std::string_view text) { spend(1 + text.size() / kBytesPerStep); }
  /// Returns `value`, or fails with "`subject` must be ...".
  const Value& require(const Value& value, Type type, std::string_view subject) const;
  /// The text of a string, for operations that here would count bytes where Starlark counts characters.
  std::string_view ascii(const Value& value);

  Value integer(int64_t number) const;
  /// Does not copy `text`, which must last as long as the machine.
  Value view(std::string_view text) const;
  Value string(std::string_view text);
  Value collection(Type type, std::span<const Value> values = {});
  /// Appends to a string that is being built.
  void write(std::string& to, std::string_view text);

  /// The items of a list or tuple, or the keys of a dict.
  std::span<const Value> items_of(const Value& value) const;
  void append(const Value& list, Value item);
  void extend(const Value& list, const Value& more);
  void check_changeable(const Value& collection) const;
  const Value* find(const Value& dict, const Value& key);
  void insert(const Value& dict, const Value& key, const Value& value);

  bool equal(const Value& a, const Value& b);
  std::string repr(const Value& value);
  std::string str(const Value& value) { return value.type == Type::kString ? std::string(value.text) : repr(value); }

 private:
  [[noreturn]] void fail_at_limit() const;
  void write_repr(std::string& to, const Value& value, bool as_key);

  size_t steps_ = 0;
  int depth_ = 0;
};

struct Argument {
  std::string_view keyword;  ///< Empty if it is given by position.
  Value value;
};

struct Signature {
  std::string_view name;
  std::span<const std::string_view> parameters;
  size_t required = 0;
};

/// Puts each argument in the slot of its parameter, and leaves the other slots as they are.
void bind_arguments(Machine& machine, const Signature& signature, std::span<const Argument> arguments,
                    std::span<Value> slots);

inline constexpr size_t kMaxParameters = 64;

}  // namespace policyc::starlark
