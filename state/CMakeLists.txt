policyc_component(state USES base LINKS dep::json)
