"""Who may use each route. A route that is not listed here is closed to everybody."""

from typing import Literal

Rule = Literal["public", "shared", "uploader", "viewer", "member", "admin"]
"""`shared` needs a live share link's secret in the path. `uploader` is a member or an admin, even
through an upload-only token. A role includes those above it."""

# HEAD follows GET.
RULES: dict[tuple[str, str], Rule] = {
    ("GET", "/static"): "public",
    ("GET", "/healthz"): "public",
    ("GET", "/readyz"): "public",
    ("GET", "/openapi.json"): "viewer",
    # Episodes and media
    ("GET", "/"): "viewer",
    ("GET", "/filter"): "viewer",
    ("GET", "/pictures"): "viewer",
    ("GET", "/menus/{name}"): "viewer",
    ("GET", "/e/{id}"): "viewer",
    ("GET", "/e/{id}/footage"): "viewer",
    ("GET", "/e/{id}/nearest-success"): "viewer",
    ("GET", "/embed/{id}"): "viewer",
    ("GET", "/compare"): "viewer",
    ("GET", "/compare/footage"): "viewer",
    ("GET", "/modes"): "viewer",
    ("GET", "/api/modes"): "viewer",
    ("GET", "/api/episodes"): "viewer",
    ("GET", "/api/episodes.csv"): "viewer",
    ("GET", "/api/episodes.json"): "viewer",
    ("GET", "/api/episodes/{id}"): "viewer",
    ("GET", "/api/episodes/{id}/trace"): "viewer",
    ("GET", "/api/episodes/{id}/video.mp4"): "viewer",
    ("GET", "/api/episodes/{id}/poster"): "viewer",
    ("GET", "/api/clips/clip.{format}"): "viewer",
    ("POST", "/api/episodes/{id}/render"): "viewer",
    ("POST", "/api/render"): "viewer",
    # Runs
    ("GET", "/runs"): "viewer",
    ("GET", "/runs/{id}"): "viewer",
    ("GET", "/diff"): "viewer",
    ("GET", "/api/runs"): "viewer",
    ("GET", "/api/runs/{id}"): "viewer",
    ("GET", "/runs/{id}/manage"): "member",
    ("PATCH", "/api/runs/{id}"): "member",
    ("GET", "/api/runs/{id}/loss"): "member",
    ("DELETE", "/api/runs/{id}"): "admin",
    ("GET", "/api/diff"): "viewer",
    ("GET", "/api/summary"): "viewer",
    # Jobs
    ("GET", "/jobs"): "viewer",
    ("GET", "/jobs/{id}"): "viewer",
    ("GET", "/api/jobs"): "viewer",
    ("GET", "/api/jobs/{id}"): "viewer",
    ("POST", "/api/jobs/{id}/cancel"): "member",
    ("POST", "/api/jobs/{id}/retry"): "member",
    ("POST", "/api/jobs/{id}/rerun"): "member",
    # Review
    ("GET", "/e/{id}/review"): "viewer",
    ("GET", "/api/author"): "viewer",
    ("PUT", "/api/author"): "member",
    ("POST", "/api/episodes/{id}/marks"): "member",
    ("POST", "/api/marks"): "member",
    ("POST", "/api/modes/tag"): "member",
    ("POST", "/api/pins"): "member",
    ("GET", "/api/episodes/{id}/notes"): "viewer",
    ("POST", "/api/episodes/{id}/notes"): "member",
    ("GET", "/api/notes/{id}"): "viewer",
    ("PATCH", "/api/notes/{id}"): "member",
    ("PUT", "/api/notes/{id}/resolution"): "member",
    ("DELETE", "/api/notes/{id}"): "member",
    ("GET", "/api/views"): "viewer",
    ("POST", "/api/views"): "member",
    ("DELETE", "/api/views/{id}"): "member",
    # Reports
    ("GET", "/reports"): "viewer",
    ("GET", "/reports/{id}"): "viewer",
    ("GET", "/reports/adding"): "member",
    ("GET", "/reports/new"): "member",
    ("GET", "/reports/{id}/edit"): "member",
    ("POST", "/reports/preview"): "member",
    ("GET", "/api/reports"): "viewer",
    ("GET", "/api/reports/{id}"): "viewer",
    ("GET", "/api/reports/{id}/report.{format}"): "viewer",
    ("POST", "/api/reports"): "member",
    ("PUT", "/api/reports/{id}"): "member",
    ("DELETE", "/api/reports/{id}"): "member",
    ("POST", "/api/reports/{id}/citations"): "member",
    # Remote recording and commands
    ("GET", "/api/uploads"): "uploader",
    ("POST", "/api/uploads"): "uploader",
    ("POST", "/api/uploads/keys"): "uploader",
    ("GET", "/api/uploads/count"): "uploader",
    ("GET", "/api/commands/survey"): "viewer",
    ("GET", "/api/commands/trace"): "viewer",
    ("GET", "/api/commands/diff"): "viewer",
    ("GET", "/api/commands/gaps"): "viewer",
    ("GET", "/api/commands/report.{format}"): "viewer",
    # Accounts
    ("GET", "/sign-in"): "public",
    ("POST", "/sign-in"): "public",
    ("GET", "/join/{secret}"): "public",
    ("POST", "/join/{secret}"): "public",
    ("POST", "/sign-out"): "viewer",
    ("GET", "/account"): "viewer",
    ("POST", "/account/password"): "viewer",
    ("POST", "/account/sign-ins/{id}/end"): "viewer",
    ("POST", "/account/tokens"): "viewer",
    ("POST", "/account/tokens/{id}/revoke"): "viewer",
    ("GET", "/people"): "admin",
    ("POST", "/people/{id}/role"): "admin",
    ("POST", "/people/{id}/remove"): "admin",
    ("POST", "/people/invitations"): "admin",
    ("POST", "/people/invitations/{id}/withdraw"): "admin",
    ("POST", "/people/tokens/{id}/revoke"): "admin",
    # Share links
    ("GET", "/shares"): "member",
    ("POST", "/shares/{id}/revoke"): "member",
    ("GET", "/api/shares"): "member",
    ("POST", "/api/shares"): "member",
    ("DELETE", "/api/shares/{id}"): "member",
    ("GET", "/s/{secret}"): "shared",
    ("GET", "/s/{secret}/clip.{format}"): "shared",
    ("GET", "/s/{secret}/scenes/{key}/{medium}"): "shared",
}

# A token that leaks must not be able to make itself a way back in.
NO_TOKENS = ("/account", "/people", "/sign-out")


def rule_for(method: str, path: str) -> Rule | None:
    return RULES.get(("GET" if method == "HEAD" else method, path))
