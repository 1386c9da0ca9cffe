"""Plain values: episodes, traces, bundles and the rules that decide outcomes."""
