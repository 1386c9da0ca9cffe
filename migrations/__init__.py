"""Alembic migrations. A revision's file and id start with its number: 0001, 0002, ..."""

VERSION_TABLE = "rollreel_schema"
