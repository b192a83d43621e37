policyc_component(hooks USES compiler state LINKS dep::tree_sitter)

include("${PROJECT_SOURCE_DIR}/cmake/embed.cmake")
policyc_embed(policyc_hooks "${PROJECT_SOURCE_DIR}/integrations/codex" codex_files.inc)
policyc_embed(policyc_hooks "${PROJECT_SOURCE_DIR}/integrations/gemini" gemini_files.inc)
