"""What every part shares: episodes, traces, outcome rules, bundles and the spool."""
