# Usage: cmake -DINPUT=FILE -DOUTPUT=FILE.cpp -DFUNCTION=name -P embed_binary.cmake
# Writes a function that returns the file's bytes.
file(READ "${INPUT}" bytes HEX)
string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
file(WRITE "${OUTPUT}" "#include <string_view>
namespace policyc {
std::string_view ${FUNCTION}() {
  static constexpr char kBytes[] = \"${bytes}\";
  return {kBytes, sizeof kBytes - 1};
}
}  // namespace policyc
")
