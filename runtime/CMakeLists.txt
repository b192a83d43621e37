policyc_component(runtime USES compiler state LINKS dep::boost dep::cares)
