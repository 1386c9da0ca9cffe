"""Who may come in: accounts, and the secrets that stand for them or open a link."""
