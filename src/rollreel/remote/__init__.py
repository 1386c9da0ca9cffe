"""Recording to a server and reading from it, when ROLLREEL_SERVER is set."""
