"""Reports: Markdown in which a link alone on a line becomes a figure."""
