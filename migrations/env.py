"""Run by Alembic, inside the transaction that library/database.py has opened and locked."""

from alembic import context

from rollreel.migrations import VERSION_TABLE

context.configure(connection=context.config.attributes["connection"], version_table=VERSION_TABLE)
context.run_migrations()
