policyc_component(runtime USES compiler state LINKS dep::boost dep::cares dep::openssl)
# In a unity build every source is an included file, where GCC warns of coroutines that hold file-local types.
target_compile_options(policyc_runtime PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)

# A shared object for other programs to load, so it takes none of the build's flags.
add_custom_command(OUTPUT stat_shim.cpp
  COMMAND "${CMAKE_C_COMPILER}" -O2 -s -shared -fPIC -nostdlib -fno-stack-protector -Wl,-z,max-page-size=4096
          -o stat_shim.so "${CMAKE_CURRENT_SOURCE_DIR}/oci/stat_shim.c"
  COMMAND "${CMAKE_COMMAND}" -DINPUT=stat_shim.so -DOUTPUT=stat_shim.cpp -DFUNCTION=stat_shim_bytes
          -P "${PROJECT_SOURCE_DIR}/cmake/embed_binary.cmake"
  DEPENDS oci/stat_shim.c "${PROJECT_SOURCE_DIR}/cmake/embed_binary.cmake" VERBATIM)
target_sources(policyc_runtime PRIVATE stat_shim.cpp)
