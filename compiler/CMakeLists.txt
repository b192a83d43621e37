policyc_component(compiler USES base LINKS dep::idn2 dep::json dep::re2 dep::seccomp dep::toml)
