# Language level, warnings and hardening for every target.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2 -DNDEBUG -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2")
set(CMAKE_CXX_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Most of the compiler's time goes to library headers, which a unity build reads once for many sources.
set(CMAKE_UNITY_BUILD ${POLICYC_UNITY})
set(CMAKE_UNITY_BUILD_BATCH_SIZE 20 CACHE STRING "Sources in a batch; 0 makes one batch of each target")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_compile_options(-fPIE -ffunction-sections -fdata-sections -fstack-protector-strong -fstack-clash-protection)
add_compile_definitions(_GLIBCXX_ASSERTIONS)
add_link_options(LINKER:--gc-sections,-z,relro,-z,now)

set(POLICYC_WARNINGS -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Werror)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  list(APPEND POLICYC_WARNINGS -Wno-restrict)  # GCC 12 reports overlaps inside std::string that cannot happen.
endif()

set(POLICYC_SANITIZE "" CACHE STRING "A list for -fsanitize=, such as address,undefined. Never for a release")
if(POLICYC_SANITIZE)
  # A target opts out with the property UNSANITIZED, as one that is linked statically must.
  set(sanitized "$<NOT:$<BOOL:$<TARGET_PROPERTY:UNSANITIZED>>>")
  set(sanitize -fsanitize=${POLICYC_SANITIZE} -fno-sanitize-recover=all)
  # FORTIFY's variants of the C library's functions would get past the sanitizers' checks.
  add_compile_options("$<${sanitized}:${sanitize}>" -fno-omit-frame-pointer -U_FORTIFY_SOURCE)
  add_link_options("$<${sanitized}:${sanitize}>")
  list(REMOVE_ITEM POLICYC_WARNINGS -Werror)  # Instrumented code draws false warnings from GCC.
  if(POLICYC_SANITIZE MATCHES thread)
    # TSan ignores Asio's fences, which can add a report but cannot hide one.
    list(APPEND POLICYC_WARNINGS $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  endif()
endif()
