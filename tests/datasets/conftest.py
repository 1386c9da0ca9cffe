from tests.remote.conftest import server

__all__ = ["server"]
