"""`rollreel report` with ROLLREEL_SERVER."""

import io
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

from rollreel.app.reports.publishing import write_files
from rollreel.cli.output import say, show
from rollreel.remote.client import PATIENT, Client, ServerError
from rollreel.remote.reader import ServerReader


def save_draft(client: Client, run: str) -> None:
    saved = client.post(dict[str, Any], "/api/reports", json={"run": run}, may_repeat=False)
    _film(client, {"report": saved["id"]})
    show(f"{ServerReader(client).address()}/reports/{saved['id']}")


def export(client: Client, which: dict[str, str], output: Path, *, is_page: bool) -> None:
    """`which` names a saved "report", or a "run" to draft one on."""
    _film(client, which)
    path = f"/api/commands/report.{'html' if is_page else 'zip'}"
    data = client.request("GET", path, params=which, timeout=PATIENT).content
    if is_page:
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_bytes(data)
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        write_files(output, {PurePosixPath(n).name: archive.read(n) for n in archive.namelist()})


def _film(client: Client, which: dict[str, str]) -> None:
    def read_gaps() -> dict[str, list[str]]:
        return client.get(dict[str, list[str]], "/api/commands/gaps", params=which)

    try:
        ServerReader(client).film(read_gaps()["unfilmed"])
    except ServerError as error:  # the report is still worth having
        say(f"Warning: {error}", style="yellow")
    for absence in read_gaps()["absences"]:
        say(f"Warning: {absence}", style="yellow")
