"""Single sign-on through OpenID Connect. Only `provider` imports Authlib, so import it late."""
