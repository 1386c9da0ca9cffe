"""Charts as plain values, which templates/charts draws as SVG. None needs a request."""
