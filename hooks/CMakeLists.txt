policyc_component(hooks USES compiler state LINKS dep::tree_sitter)
