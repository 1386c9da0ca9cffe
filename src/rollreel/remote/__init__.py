"""The client of a server, and sending it the spool, for when ROLLREEL_SERVER is set."""
