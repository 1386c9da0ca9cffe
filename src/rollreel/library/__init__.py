"""The library: tables, the query, ingest and media. All SQL is here."""
