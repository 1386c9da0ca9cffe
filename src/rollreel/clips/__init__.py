"""Parts of stored footage, as files to take elsewhere."""
