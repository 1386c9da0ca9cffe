"""Where a library was last served, so that commands can print links that work."""

import sqlalchemy as sa

from rollreel.library.library import Library
from rollreel.library.tables import about

DEFAULT_ADDRESS = "http://127.0.0.1:8000"


def remember_address(library: Library, address: str) -> None:
    insert = library.database.insert(about).values(name="address", value=address)
    with library.database.write() as connection:
        connection.execute(
            insert.on_conflict_do_update(index_elements=["name"], set_={"value": address})
        )


def address_of(library: Library) -> str:
    with library.database.read() as connection:
        served = connection.scalar(sa.select(about.c.value).where(about.c.name == "address"))
    return library.settings.public_url or served or DEFAULT_ADDRESS
