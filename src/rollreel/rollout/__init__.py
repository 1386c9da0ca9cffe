"""Playing a policy in an environment. Everything here but the spec runs users' code."""
