"""The demo: real policies, and the jobs that record them."""
