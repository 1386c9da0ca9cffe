"""Checking what arrives over HTTP, before the library stores it."""
