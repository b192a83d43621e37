policyc_component(runtime USES compiler state LINKS dep::boost dep::cares dep::openssl)
# In a unity build every source is an included file, where GCC warns of coroutines that hold file-local types.
target_compile_options(policyc_runtime PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
