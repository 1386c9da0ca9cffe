"""Reading a manifest: bytes to text, text to rows, and rows to episodes."""
