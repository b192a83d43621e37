policyc_component(base LINKS dep::md Threads::Threads)
