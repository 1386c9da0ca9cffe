"""Reading a manifest: text to rows, and rows to episodes."""
